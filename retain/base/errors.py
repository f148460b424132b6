"""Errors for the user. Each names its cause and the next step, and carries its exit code."""

FAILED = 1
PARTIAL = 3
INTERRUPTED = 130


class RetainError(Exception):
    exit_code = FAILED


class UsageError(RetainError):
    exit_code = 2


class DamagedFileError(RetainError):
    """One of our own files was read, and does not hold what its format says."""


class NewerFormatError(RetainError):
    """A later release wrote the file, so this one neither reads nor replaces it."""


class ArchiveAbsentError(RetainError):
    exit_code = 10


class LockedError(RetainError):
    exit_code = 11


class StoppedError(RetainError):
    """Ctrl-C, where the user must be told what became of the work."""

    exit_code = INTERRUPTED


def cause(error: BaseException) -> str:
    """Why something failed, without the errno and the path that `str` adds."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
