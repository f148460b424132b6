"""Reading what a snapshot holds of the files that its change touched outside the store."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from retain.memory.history.repository import History
from retain.memory.history.snapshots import Snapshot, from_record


class RecordedEdit(NamedTuple):
    """None stands for a file that was not there.

    A history can be edited, so the path is not trusted. An undo removes a file there only if it still has that digest.
    """

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None
    digest: str  # of what the change left


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def edits_of(history: History, snapshot: Snapshot) -> list[RecordedEdit]:
    ids = history.outside_ids(snapshot)

    def content(name: str) -> bytes | None:
        return history.blob(ids[name]) if name in ids else None

    edits = []
    for number, file in enumerate(snapshot.meta.outside or []):
        before, after = content(f"{number}.before"), content(f"{number}.after")
        left = file.digest or digest(after or b"")
        edits.append(RecordedEdit(Path(from_record(file.path)), before, after, file.mode, left))
    return edits


def new_folders_of(snapshot: Snapshot) -> list[Path]:
    return [Path(from_record(folder)) for folder in snapshot.meta.new_folders or []]
