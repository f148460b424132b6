"""The room that files take on a volume, and the room that is left."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retain.base import fs

USUAL_BLOCK = 4 * fs.KIB


def free_at(path: Path) -> int:
    return shutil.disk_usage(_nearest_present(path)).free


def total_at(path: Path) -> int:
    return shutil.disk_usage(_nearest_present(path)).total


def block_size(path: Path) -> int:
    """The unit in which the volume gives out room. On exFAT it is often 128 KiB."""
    place = _nearest_present(path)
    if sys.platform != "win32":
        return max(os.statvfs(place).f_frsize, USUAL_BLOCK)
    import ctypes

    sectors, sector_size, unused = (ctypes.c_ulong() for _ in range(3))
    answers = map(ctypes.byref, (sectors, sector_size, unused, unused))
    ctypes.windll.kernel32.GetDiskFreeSpaceW(Path(fs.plain(place)).anchor, *answers)
    return max(sectors.value * sector_size.value, USUAL_BLOCK)


def taken_by(sizes: Iterable[int], block: int) -> int:
    """At most, by files of these sizes."""
    return sum((size // block + 1) * block for size in sizes)


def taken_by_tree(files: dict[str, int], block: int) -> int:
    """At most, by files of these paths and sizes, and by their folders."""
    folders = {folder for path in files for folder in fs.folders_of(path)}
    return taken_by(files.values(), block) + len(folders) * block


def taken_by_a_duplicate(folder: Path, block: int) -> int:
    """At most, by a folder like this one on a volume with such blocks."""
    sizes = {}
    for top, names in fs.walk(folder):
        for path in (Path(top, name) for name in names):
            with suppress(OSError):
                sizes[path.relative_to(fs.extended(folder).parent).as_posix()] = path.lstat().st_size
    return taken_by_tree(sizes, block)


def _nearest_present(path: Path) -> Path:
    return next((place for place in map(fs.extended, (path, *path.parents)) if os.path.exists(place)), path)
