"""Finding the last split of a file that has not been undone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from retain.base import formats, fs, own_folders
from retain.base.errors import RetainError, cause
from retain.base.printable import printable
from retain.base.state import Instant
from retain.memory.change import intent as intents
from retain.memory.change import locking
from retain.memory.change.locking import Notify
from retain.memory.history import timeline
from retain.memory.history.branches import branch_of
from retain.memory.history.recorder import Recorder
from retain.memory.history.repository import OUTSIDE, DamagedHistoryError, History, blob_id
from retain.memory.history.snapshots import (
    SPLIT,
    UNDO_SPLIT,
    Meta,
    OutsideFile,
    Snapshot,
    as_utf8,
    last_not_undone,
    to_record,
)
from retain.memory.history.timeline import outside_digest
from retain.memory.split import in_store

_ADVICE = "Restore it from a backup, or remove it to give up that undo."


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
    successors = {
        folder / added: outside_digest(history.blob(after[added])) for added in sorted(after.keys() - before.keys())
    }
    original, router = history.blob(before[name]), history.blob(after[name])
    return PastSplit(snapshot.meta.at, original, None, outside_digest(router), successors, [])


def _of_outside_file(history: History, snapshot: Snapshot, file: Path) -> PastSplit:
    *successors, router = timeline.outside_edits_of(history, snapshot)

    def beside_file(recorded: Path) -> Path:
        return fs.absolute(file.parent / os.path.relpath(recorded, router.path.parent))

    return PastSplit(
        snapshot.meta.at,
        router.before or b"",
        router.mode,
        router.digest,
        {beside_file(successor.path): successor.digest for successor in successors},
        [beside_file(folder) for folder in timeline.new_folders_of(snapshot)],
    )


# Moving the split records of retain 0.1.0 into the history.
#
# A record is `splits/<digest of the file's path>/<number>.json` in the data folder. It becomes a snapshot on the file's
# own branch, even for a note, so no store's history changes. One move of that branch takes in a file's records, and
# they are removed only after that. After a kill, the same steps give the same result.


class SplitRecord(msgspec.Struct, frozen=True):
    """Paths are relative to the file's folder, in `/` form. Digests are SHA-256."""

    version: int
    at: Instant
    file: str  # its full path
    mode: int
    router: str  # its digest
    successors: dict[str, str]  # the digest of each
    new_folders: list[str]
    original_digest: str
    original: str


def old_records_folder() -> Path:
    return own_folders.data_dir() / "splits"


def folder_of(file: Path) -> Path:
    return old_records_folder() / outside_digest(os.fsencode(file))[:16]


def migrate_old_records(recorder: Recorder, named: Path, notify: Notify) -> dict[Path, str]:
    """Returns why records stay, by their folder. `named` is the file that the user asked about."""
    problems = {}
    with locking.locked(recorder.history, notify):
        for records in sorted(old_records_folder().glob("*/")):
            try:
                _migrate_folder(recorder, records, named)
            except RetainError as error:
                problems[records] = str(error)
            except OSError as error:
                problems[records] = (
                    f"Cannot move the records in {printable(records)} into the history: {cause(error)}. "
                    "No undo is lost, and each `retain memory split` tries again."
                )
        fs.remove_if_empty(old_records_folder())
    return problems


def _migrate_folder(recorder: Recorder, records: Path, named: Path) -> None:
    """Splits are undone newest first, so the records that are older than a damaged one wait with it."""
    numbered = [path for path in records.glob("*.json") if path.stem.isdecimal()]
    sound: dict[Path, SplitRecord] = {}
    file, damage = named, None
    for path in sorted(numbered, key=lambda path: int(path.stem), reverse=True):
        try:
            record = _read(path)
            file = _file_of(record, path, named)
        except RetainError as error:
            damage = error
            break
        sound[path] = record
    if sound:
        _put_under_later_splits(recorder, file, list(reversed(sound.values())))
    # The newest goes first, so that any that a kill leaves still belong under all the rest.
    for path in sound:
        fs.unlink(path)
        fs.sync_folder(records)
    if damage:
        raise damage
    fs.remove_if_empty(records)


def _read(path: Path) -> SplitRecord:
    record = formats.read_json(path, SplitRecord, _ADVICE)
    if outside_digest(record.original.encode()) != record.original_digest:
        raise RetainError(f"{path} is damaged (the original does not match its digest). {_ADVICE}")
    return record


def _file_of(record: SplitRecord, path: Path, named: Path) -> Path:
    """The folder's name proves the path. JSON cannot spell every path, so the user's may be the better one."""
    for file in (named, Path(record.file)):
        if folder_of(file) == path.parent:
            return file
    raise RetainError(f"{path} is not the record of {printable(record.file)}, which it names. {_ADVICE}")


def _put_under_later_splits(recorder: Recorder, file: Path, oldest_first: list[SplitRecord]) -> None:
    history, branch = recorder.history, branch_of(file)
    if intents.on_file(branch):
        raise RetainError(f"An earlier change to {printable(file)} is not settled.")
    present = list(history.walk(recorder.head(file)))
    written: list[Snapshot] = []
    for record in oldest_first:
        original = record.original.encode()
        files = {f"{OUTSIDE}/{len(record.successors)}.before": blob_id(original)}
        snapshot = history.prepare(files, [original], written[-1] if written else None, _meta(recorder, file, record))
        recorder.make_sure_of([original])
        if timeline.outside_edits_of(history, history.snapshot(snapshot.id))[-1].before != original:
            raise RetainError(f"The history does not read back the split of {printable(file)}, so its record stays.")
        written.append(snapshot)
    # A migration that was killed may have put some of these on the branch already.
    known = [(snapshot.meta.at, snapshot.meta.outside) for snapshot in written]
    later = [snapshot for snapshot in reversed(present) if (snapshot.meta.at, snapshot.meta.outside) not in known]
    history.point(branch, history.repeat(later, written[-1]).id)


def _meta(recorder: Recorder, file: Path, record: SplitRecord) -> Meta:
    """A record has only the digests of what the split wrote, and those files may have changed since."""

    def beside_file(name: str) -> str:
        return to_record(fs.absolute(file.parent / name))

    successors = [OutsideFile(beside_file(name), record.mode, known) for name, known in record.successors.items()]
    return Meta(
        version=formats.VERSION,
        at=record.at,
        store=as_utf8(file),
        claude_dir=as_utf8(recorder.claude_dir),
        reason=SPLIT,
        subjects=[as_utf8(file.name)],
        outside=[*successors, OutsideFile(to_record(file), record.mode, record.router)],
        new_folders=[beside_file(name) for name in record.new_folders] or msgspec.UNSET,
    )
