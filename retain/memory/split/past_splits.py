"""Finding the last split of a file that has not been undone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from retain.base import fs
from retain.memory.history import outside
from retain.memory.history.branches import branch_of
from retain.memory.history.outside import digest
from retain.memory.history.repository import DamagedHistoryError, History
from retain.memory.history.snapshots import SPLIT, UNDO_SPLIT, Snapshot, as_utf8, last_not_undone
from retain.memory.split import in_store


class PastSplit(NamedTuple):
    at: datetime
    original: bytes
    mode: int | None
    router: str  # the digest of what the split left under the file's name
    successors: dict[Path, str]  # the digest of each
    new_folders: list[Path]


def subject(file: Path, store: Path | None) -> str:
    """The name by which the snapshots of a split and of its undo know the file."""
    return in_store.name_in(store, file) if store else file.name


def last(history: History, file: Path, store: Path | None) -> PastSplit | None:
    snapshot = _last_standing(history, file, store)
    if not snapshot:
        return None
    if store and not snapshot.meta.outside:
        return _of_note(history, snapshot, file, store)
    return _of_outside_file(history, snapshot, file)


def stopped_midway(history: History, file: Path, store: Path | None, content: bytes) -> bool:
    """Whether the file still holds the original of a split that was recorded before its files were written."""
    with suppress(DamagedHistoryError):
        snapshot = _last_standing(history, file, store)
        if snapshot and any(each.digest for each in snapshot.meta.outside or []):
            return _of_outside_file(history, snapshot, file).original == content
    return False


def _last_standing(history: History, file: Path, store: Path | None) -> Snapshot | None:
    """A split that no store's snapshot holds is on a branch of the file's own. For a note, those are the oldest."""

    def snapshots_in(place: Path | None) -> Iterator[Snapshot]:
        head = history.newest(branch_of(place or file), even_without_a_ref=False)
        subjects = [as_utf8(subject(file, place))]
        yield from (snapshot for snapshot in history.walk(head) if snapshot.meta.subjects == subjects)

    return last_not_undone(
        chain(snapshots_in(store) if store else [], snapshots_in(None)),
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
        router.digest,
        {beside_file(successor.path): successor.digest for successor in successors},
        [beside_file(folder) for folder in outside.new_folders_of(snapshot)],
    )
