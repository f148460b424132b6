"""Locks that the system releases when their holder dies."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retain import folders, fs
from retain.errors import LockedError

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM)


@contextmanager
def hold(path: Path, wait: float = 0, *, if_writable: bool = False, make_folder: bool = True) -> Iterator[None]:
    """With `if_writable`, go on without the lock where its file cannot be made: the caller holds another."""
    import filelock

    lock = filelock.FileLock(path, timeout=wait, mode=0o600)
    try:
        if make_folder:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise LockedError(
            f"Another retain command holds the lock {fs.plain(path)}. Nothing was changed.\nTry again when it ends."
        ) from None
    except OSError as error:
        if not if_writable or error.errno not in _CANNOT_WRITE:
            raise
    try:
        yield
    finally:
        lock.release()


def own(name: str) -> Path:
    return folders.data_dir() / f"{name}.lock"
