"""Bringing a copy's record and its files into agreement. A write ends with this, and so does the recovery from a kill.

The caller holds the copy's lock.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from retain.archive import blobs, flush
from retain.archive.copies.stored import RECORD, Copies, Copy
from retain.archive.manifest import Entry
from retain.base import fs
from retain.base.errors import RetainError


def commit(copy: Copy, unwritten: Collection[str] = ()) -> dict[str, OSError]:
    """Keep each coming file that reads back whole, take the others back, and remove what is leaving.

    `unwritten` has the paths whose write is known to have failed. Returns the fault of each other path that failed.
    """
    record, faults = copy.record, {}
    files = {entry.stored: entry for entry in record.files}
    for entry in record.coming:
        try:
            if entry.path not in unwritten:
                files[entry.stored] = _read_back(copy, entry)
                continue
        except OSError as error:
            faults[entry.path] = error
        _take_back(copy, entry, files.get(entry.stored))
    for name in record.leaving:
        with suppress(FileNotFoundError):
            fs.unlink(copy.place_of(name))
    _tidy_folders(copy, [*(entry.stored for entry in record.coming), *record.leaving])
    if files:
        copy.save(replace(record, files=list(files.values()), coming=[], leaving=[]))
    else:
        fs.unlink(copy.folder / RECORD)
        copy.record = replace(record, files=[], coming=[], leaving=[]).sealed()
        _clear_away(copy.folder)
    return faults


def repair_interrupted(copies: Copies) -> None:
    """Set right each copy whose writer was killed. One that cannot be is left to its next write, and to `verify`."""
    for folder in copies.folders():
        with suppress(OSError, RetainError):
            if _needs_repair(copies, folder):
                with copies.locked(folder.name):
                    open_repaired(copies, folder)


def open_repaired(copies: Copies, folder: Path) -> Copy | None:
    """The copy in this folder, with nothing left of a write that was cut short."""
    fs.discard_temporary(folder, deep=False)
    copy = copies.open(folder)
    if not copy:
        _clear_away(folder)
        return None
    if copy.intact and not copy.record.is_committed:
        commit(copy)
    return copy if copy.record.files or not copy.intact else None


def _needs_repair(copies: Copies, folder: Path) -> bool:
    if any(map(fs.TEMPORARY.fullmatch, os.listdir(folder))):
        return True
    copy = copies.open(folder)
    return not copy or not copy.record.is_committed


def _read_back(copy: Copy, entry: Entry) -> Entry:
    """All of the file is read, so an append also proves the bytes before it."""
    with open(copy.stored(entry), "r+b", buffering=0, opener=fs.open_direct) as file:
        fs.sync_file(file.fileno(), more_to_come=True)  # the folder is synced before the record lists it
        flush.drop_from_cache(file)
        for _ in blobs.checked(blobs.start_of(file, copy.record.compress, entry.size, exact=True), entry.sha256):
            pass
        return replace(entry, stored_size=os.fstat(file.fileno()).st_size)


def _take_back(copy: Copy, entry: Entry, recorded: Entry | None) -> None:
    """Only bytes that no record has ever listed are dropped."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not recorded:
            fs.unlink(copy.stored(entry))
            return
        with open(copy.stored(entry), "r+b", buffering=0, opener=fs.open_direct) as file:
            if os.fstat(file.fileno()).st_size > recorded.stored_size:
                os.ftruncate(file.fileno(), recorded.stored_size)
                fs.sync_file(file.fileno())


def _tidy_folders(copy: Copy, stored_names: list[str]) -> None:
    """Remove those folders of these files that are empty now, and sync the others."""
    folders = {folder for name in stored_names for folder in fs.folders_of(name)}
    for folder in (copy.place_of(name) for name in sorted(folders, reverse=True)):
        if not os.path.isdir(folder):
            continue
        if os.listdir(folder):
            fs.sync_folder(folder, more_to_come=True)
        else:
            os.rmdir(folder)
    fs.sync_folder(copy.folder)


def _clear_away(folder: Path) -> None:
    with suppress(OSError):  # it is not there, or holds files that no record lists
        os.rmdir(folder)
