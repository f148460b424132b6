"""Finding the last split of a file that has not been undone."""

import os
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain.memory.history import outside
from retain.memory.history.branches import branch_of
from retain.memory.history.repository import History
from retain.memory.history.snapshots import SPLIT, UNDO_SPLIT, Snapshot, as_utf8, last_not_undone
from retain.memory.split import in_store, old_records
from retain.memory.split.old_records import digest
from retain.system import fs


class PastSplit(NamedTuple):
    at: datetime
    original: bytes
    mode: int | None
    router: str  # the digest of what the split left under the file's name
    successors: dict[Path, str]  # the digest of each
    new_folders: list[Path]
    old_record: Path | None = None  # where the split is older than the history's record of splits


def subject(file: Path, store: Path | None) -> str:
    """The name by which the snapshots of a split and of its undo know the file."""
    return in_store.name_in(store, file) if store else file.name


def last(history: History, file: Path, store: Path | None) -> PastSplit | None:
    """A file outside a store has a branch of its own."""
    snapshot = _last_standing(history, store or file, subject(file, store))
    if snapshot and store:
        return _of_note(history, snapshot, file, store)
    if snapshot:
        return _of_outside_file(history, snapshot, file)
    return from_old_record(file)


def from_old_record(file: Path) -> PastSplit | None:
    path = old_records.newest(file)
    if not path:
        return None
    record = old_records.read(path)
    successors = {fs.absolute(file.parent / name): known for name, known in record.successors.items()}
    new_folders = [fs.absolute(file.parent / name) for name in record.new_folders]
    return PastSplit(record.at, record.original.encode(), record.mode, record.router, successors, new_folders, path)


def _last_standing(history: History, place: Path, name: str) -> Snapshot | None:
    snapshots = history.walk(history.newest(branch_of(place), even_without_a_ref=False))
    return last_not_undone(
        (snapshot for snapshot in snapshots if snapshot.meta.subjects == [as_utf8(name)]),
        is_change=lambda snapshot: snapshot.meta.reason == SPLIT,
        is_undo=lambda snapshot: snapshot.meta.reason == UNDO_SPLIT,
    )


def _of_note(history: History, snapshot: Snapshot, file: Path, store: Path) -> PastSplit:
    before, after = history.files(history.before(snapshot)), history.files(snapshot)
    name, folder = subject(file, store), fs.real(store)
    successors = {folder / added: digest(history.blob(after[added])) for added in sorted(after.keys() - before.keys())}
    original, router = history.blob(before[name]), history.blob(after[name])
    return PastSplit(snapshot.meta.at, original, None, digest(router), successors, [])


def _of_outside_file(history: History, snapshot: Snapshot, file: Path) -> PastSplit:
    *successors, router = outside.edits_of(history, snapshot)

    def beside_file(recorded: Path) -> Path:
        return fs.absolute(file.parent / os.path.relpath(recorded, router.path.parent))

    return PastSplit(
        snapshot.meta.at,
        router.before or b"",
        router.mode,
        digest(router.after or b""),
        {beside_file(successor.path): digest(successor.after or b"") for successor in successors},
        [beside_file(folder) for folder in outside.new_folders_of(snapshot)],
    )
