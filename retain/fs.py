"""Durable writes and guarded reads, on every system."""

import errno
import os
import re
import stat
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

from retain.errors import RetainError, cause

KIB = 1024
MIB = KIB * KIB
TEMPORARY = re.compile(r"\.retain-[0-9a-f]{16}\.tmp")
_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT

AnyPath = str | Path


class ChangedError(RetainError):
    pass


def absolute(path: AnyPath) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def real(path: AnyPath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def extended(path: Path) -> Path:
    """The spelling of an absolute path that lifts the 260-character limit of Windows."""
    text = str(path)
    if not path.drive or text.startswith("\\\\?\\"):
        return path
    return type(path)("\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text)


def plain(path: AnyPath) -> str:
    """The usual spelling of a path that may be extended."""
    return str(path).replace("\\\\?\\UNC", "\\", 1).removeprefix("\\\\?\\")


def is_link(status: os.stat_result) -> bool:
    """A symbolic link, or a Windows junction, which `lstat` reports as a plain folder."""
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def open_regular(path: AnyPath, *, follow: bool = True) -> FileIO:
    """Open a regular file to read. A FIFO or a device is an error, never a wait."""
    extra = getattr(os, "O_NONBLOCK", 0) | (0 if follow else getattr(os, "O_NOFOLLOW", 0))
    file = open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | extra))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return file


def read_bytes(path: AnyPath, limit: int) -> bytes:
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > limit:
            raise OSError(errno.EFBIG, f"Larger than the limit of {limit / MIB:g} MiB", str(path))
        return file.read()


def read_text(path: AnyPath, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RetainError(f"{path} is not UTF-8 text. Save it as UTF-8, and try again.") from None
    except OSError as error:
        raise RetainError(f"Cannot read {path}: {cause(error)}. Check the file, and try again.") from None


def temporary_beside(target: Path) -> Path:
    return target.with_name(f".retain-{os.urandom(8).hex()}.tmp")


def create(path: AnyPath, mode: int = 0o600) -> FileIO:
    """A new file that only its owner can read. It fails if the name is taken."""
    return open(path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, mode))


def write_all(file: FileIO, data: bytes | memoryview) -> None:
    view = memoryview(data)
    while view:
        view = view[file.write(view) :]


def sync_file(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        try:
            # Here fsync stops at the drive's cache. Network and FAT volumes lack the full flush.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def sync_folder(folder: AnyPath) -> None:
    if sys.platform == "win32":  # a folder cannot be opened there
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_file(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some shares cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def discard(temporary: AnyPath) -> None:
    """Remove one of our own temporary files, if it is there."""
    with suppress(OSError):
        unlink(temporary)


def discard_temporary(folder: Path, *, deep: bool = True) -> None:
    for top, _, files in os.walk(folder):
        for name in filter(TEMPORARY.fullmatch, files):
            discard(os.path.join(top, name))
        if not deep:
            return


def unlink(path: AnyPath) -> None:
    if sys.platform == "win32" and not os.access(path, os.W_OK):  # Windows cannot unlink a read-only file
        os.chmod(path, stat.S_IWRITE)
    os.unlink(path)


def publish(temporary: AnyPath, target: AnyPath) -> None:
    """Give a finished file its name. Raises FileExistsError, and never replaces a file."""
    if sys.platform == "win32":
        os.rename(temporary, target)
        return
    try:
        os.link(temporary, target)
    except OSError:  # the name is taken, or the volume has no hard links
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, "File exists", str(target)) from None
        os.rename(temporary, target)
    else:
        os.unlink(temporary)


def write_atomic(path: Path, data: bytes, *, replace: bool = True, expected: bytes | None = None) -> None:
    """Write a whole file or nothing. A link stays a link, and an existing file keeps its mode.

    Raises ChangedError if, at the last moment, the file does not hold what is `expected`.
    """
    target = real(path) if replace and path.is_symlink() else path
    temporary = temporary_beside(target)
    try:
        with create(temporary) as file:
            write_all(file, data)
            sync_file(file.fileno())
        with suppress(OSError):
            os.chmod(temporary, stat.S_IMODE(target.stat().st_mode))
        if expected is not None and target.read_bytes() != expected:
            raise ChangedError(f"Another program changed {path} just now. Nothing was written. Try again.")
        (os.replace if replace else publish)(temporary, target)
    except BaseException as error:
        discard(temporary)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise
    sync_folder(target.parent)


def folders_of(relative: str) -> list[str]:
    """The folders on the way to a path in `/` form, outermost first."""
    parts = relative.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts))]


def make_folders(base: Path, relative: str) -> list[Path]:
    """Create folders below `base`, but never `base`, which may be on a drive that has gone. Returns the new ones."""
    made = []
    for part in filter(None, relative.split("/")):
        base = base / part
        with suppress(FileExistsError):
            base.mkdir(0o700)
            made.append(base)
    return made
