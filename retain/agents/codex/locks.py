"""The lock that Codex holds on each open thread: `thread-writer-locks/ID.lock`.

Codex takes, tests and removes these only while it holds `.coordination.lock` beside them, and so do we.
"""

import errno
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from retain.agents.codex import layout
from retain.base import fs, locks

_COORDINATION = ".coordination.lock"
_NAME = re.compile(rf"({layout.ID})\.lock")
_PATIENCE, _POLL = 2, 0.005  # seconds. Codex holds the coordination only for a moment
_OUR_TURN = threading.Lock()  # so that our own workers do not poll for each other
_held_by_us: set[str] = set()


def are_used(root: Path) -> bool:
    """Older clients take none."""
    return fs.is_folder(root / layout.LOCKS)


def open_threads(root: Path) -> set[str]:
    """Those whose lock another process holds. Nothing is written. Raises OSError."""
    folder = fs.extended(root / layout.LOCKS)
    with _OUR_TURN:
        ids = {name[1] for name in map(_NAME.fullmatch, os.listdir(folder)) if name} - _held_by_us
    if not ids:
        return set()
    with _coordinated(folder):
        return {id for id in ids - _held_by_us if _is_held(folder / f"{id}.lock")}


@contextmanager
def taken(root: Path, id: str) -> Iterator[bool]:
    """Gives False where there is no lock to take, as on a full disk. Raises BlockingIOError if Codex has it."""
    folder = fs.extended(root / layout.LOCKS)
    path = folder / f"{id}.lock"
    if not are_used(root) or not _NAME.fullmatch(path.name):
        yield False
        return
    with _coordinated(folder):
        is_ours = not os.path.lexists(path)
        descriptor = _locked(path)
        _held_by_us.add(id)
    try:
        yield descriptor is not None
    finally:
        _release(folder, id, descriptor, remove=is_ours)


def _locked(path: Path) -> int | None:
    try:
        descriptor = fs.open_direct(path, os.O_RDWR | os.O_CREAT)
    except OSError as error:
        if error.errno in locks.CANNOT_WRITE:
            return None
        raise
    with ExitStack() as on_failure:
        on_failure.callback(os.close, descriptor)
        if not locks.take(descriptor):
            raise BlockingIOError(errno.EAGAIN, "Codex has it open")
        on_failure.pop_all()
    return descriptor


def _release(folder: Path, id: str, descriptor: int | None, *, remove: bool) -> None:
    """A file that is left behind does no harm, and Codex clears it away."""
    with suppress(OSError), ExitStack() as stack:
        try:
            stack.enter_context(_coordinated(folder))
        finally:
            _held_by_us.discard(id)
            if descriptor is not None:
                os.close(descriptor)
        if remove:
            os.unlink(folder / f"{id}.lock")


def _is_held(path: Path) -> bool:
    with suppress(FileNotFoundError), fs.open_regular(path, follow=False) as file:
        return not locks.take(file.fileno())
    return False


@contextmanager
def _coordinated(folder: Path) -> Iterator[None]:
    with _OUR_TURN, ExitStack() as stack:
        if os.path.lexists(folder / _COORDINATION):
            file = stack.enter_context(fs.open_regular(folder / _COORDINATION, follow=False))
            deadline = time.monotonic() + _PATIENCE
            while not locks.take(file.fileno()):
                if time.monotonic() > deadline:
                    raise OSError(errno.EBUSY, f"another program keeps {_COORDINATION} locked")
                time.sleep(_POLL)
        yield
