"""Writing several files outside a store, each only while it holds what was last seen."""

import os
from contextlib import suppress
from pathlib import Path

from retain.errors import RetainError, cause
from retain.memory.notes.store import LARGEST_FILE
from retain.system import fs

Files = dict[Path, bytes | None]  # None is a file that is not there


def content(file: Path) -> bytes | None:
    try:
        return fs.read_bytes(fs.extended(file), 4 * LARGEST_FILE)
    except OSError:
        return None


def refuse_if_changed(expected: Files) -> None:
    for name, data in expected.items():
        if content(name) != data or (data is None and fs.exists(name)):
            raise RetainError(f"{name} changed meanwhile. Nothing was written. Run the command again.")


def write(before: Files, after: Files, mode: int | None) -> None:
    """In the order given. A failure takes back what was done. A new file gets `mode`."""
    done: list[Path] = []
    try:
        for name in (name for name in after if after[name] != before[name]):
            _put(name, after[name], before[name], mode)
            done.append(name)
    except (OSError, fs.ChangedError) as error:
        with suppress(OSError, fs.ChangedError):  # the record has the original either way
            for written in reversed(done):
                _put(written, before[written], after[written], mode)
        if isinstance(error, fs.ChangedError | FileExistsError):
            raise RetainError(f"{name} changed meanwhile, and was left alone. Run the command again.") from None
        step = "Nothing is lost. Check the permissions and the free space, and try again."
        raise RetainError(f"Cannot write {name}: {cause(error)}. {step}") from None


def _put(file: Path, data: bytes | None, expected: bytes | None, mode: int | None) -> None:
    target = fs.extended(file)
    if data is None:
        if content(file) != expected:
            raise fs.ChangedError
        fs.unlink(target)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    fs.write_atomic(target, data, replace=expected is not None, expected=expected)
    if expected is None and mode is not None:
        with suppress(OSError):  # some volumes keep no modes
            os.chmod(target, mode)
