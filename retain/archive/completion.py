"""A file in place that is exactly the start of the archived one, or that begins with it."""

import os
import stat
from collections.abc import Callable

from retain.archive import blobs
from retain.archive.holders import Stored
from retain.archive.manifest import Entry
from retain.archive.restore import Restored, Result
from retain.base import fs
from retain.base.errors import cause
from retain.sessions.tree import Tree

IS_OPEN = "its session is open, and the file in place has only its start. Close the session, and restore again"
_CHANGED = "it changed just now; the archive keeps its own"


def lacks_its_end(stored: Stored, tree: Tree) -> bool:
    """The archived file is read to its end, so a yes also says that it is whole."""
    try:
        size = _size_in_place(stored.entry, tree)
        if size is None or size >= stored.entry.size:
            return False
        return blobs.digests_of_starts(stored.read(), {size})[size] == _digest_in_place(stored.entry, tree, size)
    except OSError:
        return False


def begins_with(entry: Entry, tree: Tree) -> bool:
    """Whether the file in place has all of the archived one, and maybe more."""
    try:
        size = _size_in_place(entry, tree)
        return size is not None and size >= entry.size and _digest_in_place(entry, tree, entry.size) == entry.sha256
    except OSError:
        return False


def complete(stored: Stored, tree: Tree, is_open: Callable[[], bool], *, touch: bool) -> Restored:
    """Only bytes are added, so after a kill or a full disk the file is still a start, and can be completed again."""
    entry, path = stored.entry, tree.at(stored.entry.path)
    try:
        with tree.agent.lock(tree.root, entry.key) as is_locked:
            seen = os.lstat(path)
            if not lacks_its_end(stored, tree):
                return Restored(entry, Result.CONFLICT, _CHANGED)
            if not is_locked and is_open():
                return Restored(entry, Result.CONFLICT, IS_OPEN)
            if not _append_the_rest(stored, path, seen):
                return Restored(entry, Result.CONFLICT, _CHANGED)
            if not touch:
                os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns))
    except BlockingIOError:
        return Restored(entry, Result.CONFLICT, IS_OPEN)
    except OSError as error:
        return Restored(entry, Result.FAILED, cause(error))
    return Restored(entry, Result.RESTORED)


def _append_the_rest(stored: Stored, path: str, seen: os.stat_result) -> bool:
    """False if another program has written to the file since it was `seen`."""
    expected_size, position = seen.st_size, 0
    with open(path, "ab", buffering=0, opener=lambda name, flags: fs.open_direct(name, flags & ~os.O_CREAT)) as file:
        for chunk in stored.read():
            rest = chunk[max(0, seen.st_size - position) :]
            position += len(chunk)
            if not rest:
                continue
            now = os.fstat(file.fileno())
            was_rewritten = expected_size == seen.st_size and now.st_mtime_ns != seen.st_mtime_ns
            if now.st_size != expected_size or was_rewritten:
                return False
            fs.write_all(file, rest)
            expected_size += len(rest)
        fs.sync_file(file.fileno())
        return os.fstat(file.fileno()).st_size == expected_size


def _size_in_place(entry: Entry, tree: Tree) -> int | None:
    status = os.lstat(tree.at(entry.path))
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def _digest_in_place(entry: Entry, tree: Tree, size: int) -> str:
    with fs.open_regular(tree.at(entry.path), follow=False) as file:
        return blobs.sha256_of(blobs.first_bytes(blobs.chunks(file), size))
