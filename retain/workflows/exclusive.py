"""The locks that apply, undo and prune hold."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from retain import locks
from retain.archive.runs import Archive


@contextmanager
def exclusive(archive: Archive | None) -> Iterator[None]:
    """One lock on this machine and one in the archive. Either is enough where the other's disk is full or read-only."""
    with ExitStack() as stack:
        stack.enter_context(locks.hold(locks.own("run"), if_writable=True))
        if archive and archive.exists:
            stack.enter_context(locks.hold(archive.lock, if_writable=True, make_folder=False))
        yield
