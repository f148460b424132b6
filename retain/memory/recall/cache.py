"""The SQLite files of recall, one for each store."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable

from retain.base import derived_database, own_folders
from retain.base.derived_database import Layout

# The prompt hook loads this module, and importing `typing` would slow its start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Result = TypeVar("Result")

VERSION = 2  # of the tables, and of how terms are made
_MOST_FILES = 64  # there is one for each store that was searched
_MOST_BYTES = 256 * 2**20
_FILES_IN_USE = 2  # this store's and the prompt hook's, which stay however large they are


def use(name: str, schema: list[str], work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Do some work on the cache of this name, and return its result. Raises BusyError."""
    path = os.path.join(own_folders.cache_dir(), f"{name}.sqlite")
    return derived_database.use(path, Layout(VERSION, schema), work)


def in_memory(schema: list[str], work: Callable[[sqlite3.Connection], Result]) -> Result:
    return derived_database.run(":memory:", Layout(VERSION, schema), work)


def prune() -> None:
    """Discard the files that were used longest ago, if there are too many or they are too large together."""
    try:
        with os.scandir(own_folders.cache_dir()) as scan:
            files = [entry for entry in scan if entry.name.endswith(".sqlite")]
        files.sort(key=lambda file: file.stat().st_mtime_ns, reverse=True)
        total_bytes = 0
        for count, file in enumerate(files, 1):
            total_bytes += file.stat().st_size
            is_past_the_size = total_bytes > _MOST_BYTES and count > _FILES_IN_USE
            if count > _MOST_FILES or is_past_the_size:
                derived_database.discard(file.path)
    except OSError:
        # Another session is pruning too, and has taken a file from under us.
        return
