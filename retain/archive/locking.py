"""The locks that apply, undo and prune hold."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from retain.archive import expected
from retain.archive.runs import Archive, absent_error
from retain.base import fs, locks, own_folders
from retain.base.errors import ArchiveAbsentError, LockedError, RetainError
from retain.sessions import last_seen


@contextmanager
def exclusive(archive: Archive | None) -> Iterator[None]:
    """One lock on this machine and one in the archive. Either is enough where the other's disk is full or read-only.

    Raises ArchiveAbsentError if the archive goes away meanwhile, in place of whatever error that caused.
    """
    present = archive if archive and archive.exists else None
    with ExitStack() as stack:
        stack.enter_context(locks.hold(locks.in_data_folder("run"), if_writable=True))
        _discard_leftovers()
        try:
            if present and present.exists:
                stack.enter_context(locks.hold(present.lock, if_writable=True, make_folder=False))
            yield
        except (OSError, RetainError) as error:
            if not present or present.exists or isinstance(error, ArchiveAbsentError):
                raise
        else:
            if not present or present.exists:
                return
        raise absent_error(present.root)


def _discard_leftovers() -> None:
    """Remove the temporary files that a killed command left in our own folders, unless another is at work there."""
    history = own_folders.history_dir()
    folders_by_lock = {
        "state": [own_folders.data_dir()],
        "history": [history, history / "refs/heads"],
        last_seen.LOCK: [last_seen.folder()],
        expected.LOCK: [expected.folder()],
    }
    for lock, folders in folders_by_lock.items():
        with suppress(OSError, LockedError), locks.hold(locks.in_data_folder(lock)):
            for folder in folders:
                fs.discard_temporary(folder, deep=False)
