"""Replacing a file so that the one which was there is kept, whatever was written to it at the last moment."""

import ctypes
import errno
import os
import sys
from pathlib import Path

from retain.base import fs

_CURRENT_FOLDER = -100  # AT_FDCWD
_EXCHANGE = 2  # RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS
# The system or the volume cannot exchange two names. A container's filter of system calls says so with EPERM.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM)


def displace(replacement: Path, target: Path, free_name: Path) -> None:
    """Give `replacement` the name `target`. The file that had it is afterwards at `replacement` or at `free_name`.

    Where two names cannot be exchanged in one step, as on Windows, the target is missing for an instant. If another
    program creates it just then, this raises FileExistsError, and all three files are kept.
    """
    if not exchange(replacement, target):
        fs.rename(target, free_name)
        fs.publish(replacement, target)


def exchange(one: Path, other: Path) -> bool:
    """Swap the names of two files in one step. Returns False, with nothing done, where that is not possible."""
    if sys.platform == "win32":
        return False
    library = ctypes.CDLL(None, use_errno=True)
    first, second = os.fsencode(one), os.fsencode(other)
    if hasattr(library, "renameat2"):
        failed = library.renameat2(_CURRENT_FOLDER, first, _CURRENT_FOLDER, second, _EXCHANGE)
    elif hasattr(library, "renamex_np"):
        failed = library.renamex_np(first, second, _EXCHANGE)
    else:
        return False
    code = ctypes.get_errno()
    if failed and code not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), str(other))
    return not failed
