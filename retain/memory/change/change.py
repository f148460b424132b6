"""A change to knowledge, as a command works it out and shows it. Nothing has been written yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from retain.base.errors import RetainError
from retain.memory.history.snapshots import Retirement
from retain.memory.notes.store import Edits, Store


class StaleError(RetainError):
    """Another program wrote to one of the files between our read and our write."""


class FileEdit(NamedTuple):
    """An edit of a file that is named by its whole path. None stands for a file that is not there."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None  # for a file that is created; by default it is as open as its folder


@dataclass(frozen=True)
class Change:
    """Edits to one store, and to files outside it.

    The split of a file that is in no store needs a place in the history too. Its `base` is an empty store with that
    file's path, which gives it a branch of its own.
    """

    base: Store  # as it was when the edits were worked out
    edits: Edits
    reason: str
    subjects: Sequence[str] = ()  # the notes that the command was asked to work on
    outside: Sequence[FileEdit] = ()
    unwanted_folders: Sequence[Path] = ()  # outside the store; each goes if the change leaves it empty
    retirement: Retirement | None = None

    @cached_property
    def after(self) -> Store:
        return self.base.edited(self.edits)

    @cached_property
    def effective(self) -> Edits:
        """The edits that change something."""
        return {name: data for name, data in self.edits.items() if data != self.base.files.get(name)}
