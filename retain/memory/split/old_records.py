"""Moving the split records of retain 0.1.0 into the history.

A record is `splits/<digest of the file's path>/<number>.json` in the data folder. It becomes a snapshot on the file's
own branch, even for a note, so no store's history changes. One move of that branch takes in a file's records, and they
are removed only after that. After a kill, the same steps give the same result.
"""

import os
from pathlib import Path

import msgspec

from retain.base import formats, fs, own_folders
from retain.base.errors import RetainError, cause
from retain.base.printable import printable
from retain.base.state import Instant
from retain.memory.change import intent as intents
from retain.memory.change import locking
from retain.memory.change.locking import Notify
from retain.memory.history import outside
from retain.memory.history.branches import branch_of
from retain.memory.history.outside import digest
from retain.memory.history.recorder import Recorder
from retain.memory.history.repository import OUTSIDE, blob_id
from retain.memory.history.snapshots import SPLIT, Meta, OutsideFile, Snapshot, as_utf8, to_record

_ADVICE = "Restore it from a backup, or remove it to give up that undo."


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


def folder() -> Path:
    return own_folders.data_dir() / "splits"


def folder_of(file: Path) -> Path:
    return folder() / digest(os.fsencode(file))[:16]


def migrate(recorder: Recorder, named: Path, notify: Notify) -> dict[Path, str]:
    """Returns why records stay, by their folder. `named` is the file that the user asked about."""
    problems = {}
    with locking.locked(recorder.history, notify):
        for records in sorted(folder().glob("*/")):
            try:
                _migrate_folder(recorder, records, named)
            except RetainError as error:
                problems[records] = str(error)
            except OSError as error:
                problems[records] = (
                    f"Cannot move the records in {printable(records)} into the history: {cause(error)}. "
                    "No undo is lost, and each `retain memory split` tries again."
                )
        fs.remove_if_empty(folder())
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
    if digest(record.original.encode()) != record.original_digest:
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
        if outside.edits_of(history, history.snapshot(snapshot.id))[-1].before != original:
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
