"""Telling that files have changed, without reading them."""

import marshal
import os
import stat
import time
from operator import attrgetter

_MOST_ENTRIES = 100_000  # more than a store may hold
_SECOND = 10**9
_STAMP = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size")


def of_paths(paths: list[str]) -> bytes:
    """A folder counts only by which one it is, not by what is in it."""
    names: list[object] = []
    stamps: list[tuple[int, ...]] = []
    for path in paths:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            continue
        names.append((path, status.st_ino))
        stamps += [] if stat.S_ISDIR(status.st_mode) else [_STAMP(status)]
    return _packed(names, stamps)


def of_store(store: str) -> bytes:
    """This is most of the prompt hook's time in a large store."""
    names: list[object] = []
    stamps: list[tuple[int, ...]] = []
    pending, count = [store], 0
    while pending and count < _MOST_ENTRIES:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            continue
        count += len(entries)
        pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and _is_entered(entry)]
        notes = [entry.name for entry in entries if entry.name.endswith((".md", ".MD", ".Md", ".mD"))]
        names += [folder, "/".join(notes)]
        stamps += _in_folder(folder, notes)
    return _packed(names, stamps)


def _is_entered(folder: os.DirEntry[str]) -> bool:
    is_junction = getattr(folder.stat(follow_symlinks=False), "st_reparse_tag", 0) & 0x20000000
    return folder.name[0] != "." and not is_junction


def _in_folder(folder: str, names: list[str]) -> list[tuple[int, ...]]:
    # From a descriptor, the system need not walk the folder's path for each note.
    descriptor = os.open(folder, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
    stamps: list[tuple[int, ...]] = []
    for name in names if descriptor is not None else [os.path.join(folder, name) for name in names]:
        try:
            stamps.append(_STAMP(os.stat(name, dir_fd=descriptor)))
        except OSError:
            stamps.append((0, 0, 0))
    if descriptor is not None:
        os.close(descriptor)
    return stamps


def _packed(names: list[object], stamps: list[tuple[int, ...]]) -> bytes:
    """A second edit within one tick of the file system's clock would leave no trace, so a fresh stamp never recurs."""
    now = time.time_ns()
    lately = now - 3 * _SECOND
    recent = [moment for stamp in stamps if stamp[0] > lately or stamp[1] > lately for moment in stamp[:2]]
    is_fresh = any(abs(now - moment) < (_SECOND // 10 if moment % _SECOND else 2 * _SECOND) for moment in recent)
    return marshal.dumps((names, stamps, is_fresh and now), 2)  # later versions give unequal bytes for equal values
