"""Room that is held back for the day on which a disk is full.

It is a file of random bytes, which no file system can compress. retain deletes it when it needs the room, and makes it
again afterwards. There is one in the data folder, and one in an archive that is on another volume than that.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from retain.archive import volumes
from retain.base import fs, machine, own_folders, room

LEAST, MOST = 4 * fs.MIB, 32 * fs.MIB
FOR_RECORDS = fs.MIB  # enough for the small files that a command writes beside its work


def size_for(largest_session: int) -> int:
    """Any session can then be the first to move, or one of four times the most if it compresses as usual."""
    return min(MOST, LEAST + largest_session)


def in_data_folder() -> Path:
    return own_folders.data_dir() / "reserve"


def in_archive(archive: Path) -> Path:
    return archive / f"reserve-{machine.machine_id()}"


def for_archive(archive: Path) -> Path:
    """The one that gives room on the archive's volume."""
    shares_a_volume = volumes.same(volumes.of(archive), volumes.of(own_folders.data_dir()))
    return in_data_folder() if shares_a_volume else in_archive(archive)


def size_of(file: Path) -> int:
    with suppress(OSError):
        return os.lstat(fs.extended(file)).st_size
    return 0


def fill(file: Path, size: int, *, owed: int = 0) -> None:
    """It takes at most half of the free room, or else what it is `owed`. Its folder is never made."""
    with suppress(OSError):
        free = room.free_at(file.parent)
        missing = min(size - size_of(file), max(free // 2, min(owed, free)))
        if missing <= 0:
            return
        with open(fs.extended(file), "ab", buffering=0, opener=fs.open_direct) as opened:
            for done in range(0, missing, fs.MIB):
                fs.write_all(opened, os.urandom(min(fs.MIB, missing - done)))


@contextmanager
def lent_if_short(file: Path, needed: int) -> Iterator[None]:
    """Gives up the reserve meanwhile, if its volume has less than `needed` free."""
    lent = size_of(file)
    if not lent or room.free_at(file.parent) >= needed:
        yield
        return
    fs.discard(file)
    with suppress(OSError):
        fs.sync_folder(file.parent)  # some file systems give the room back only then
    try:
        yield
    finally:
        fill(file, lent, owed=lent - size_of(file))
