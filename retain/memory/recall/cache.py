"""SQLite files that hold only what can be derived. One that is damaged, or of another version, is made anew."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable

from retain.system import own_folders

# The prompt hook loads this module, and importing `typing` would slow its start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Result = TypeVar("Result")

VERSION = 1  # of the tables, and of how terms are made
_WAIT = 8  # seconds, while another session indexes
_ATTEMPTS = 3
_MOST_FILES = 64  # there is one for each store that was searched
_MOST_BYTES = 256 * 2**20
_FILES_IN_USE = 2  # this store's and the prompt hook's, which stay however large they are
# A damaged file can also give rows that make no sense, and the code that reads them then fails in any of these ways.
_DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError, LookupError, ArithmeticError, MemoryError)


class BusyError(Exception):
    """Another session has held the file for longer than we wait."""


def use(name: str, schema: list[str], work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Do some work on the cache of this name, and return its result.

    If the file proves damaged, `work` runs again on a new one. A transaction that it leaves open is committed.
    """
    path = os.path.join(own_folders.cache_dir(), f"{name}.sqlite")
    attempts_left = _ATTEMPTS
    while True:
        try:
            _touch(path)
            return run(path, schema, work)
        except (*_DAMAGE, FileNotFoundError) as error:
            if _is_busy(error):
                raise BusyError from None
            attempts_left -= 1
            if not attempts_left:
                raise
            _discard(path)


def run(path: str, schema: list[str], work: Callable[[sqlite3.Connection], Result]) -> Result:
    """Do the work once on a database, whose tables are made first if it is new."""
    database = sqlite3.connect(path, timeout=_WAIT, isolation_level=None)
    try:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA temp_store = MEMORY")
        if not _version(database):
            _create_tables(database, schema)
        if _version(database) != VERSION:
            raise sqlite3.DatabaseError("the cache is of another version")
        result = work(database)
        database.commit()
        return result
    finally:
        database.close()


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
                _discard(file.path)
    except OSError:
        # Another session is pruning too, and has taken a file from under us.
        return


def _is_busy(error: Exception) -> bool:
    # The low byte of an extended error code is its primary code.
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code == sqlite3.SQLITE_BUSY


def _create_tables(database: sqlite3.Connection, schema: list[str]) -> None:
    database.execute("PRAGMA auto_vacuum = FULL")
    database.execute("BEGIN IMMEDIATE")
    # Another session may have made them while we waited for the lock.
    if not _version(database):
        for statement in schema:
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {VERSION}")
    database.commit()


def _version(database: sqlite3.Connection) -> int:
    """0 for a new file."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _touch(path: str) -> None:
    """Mark the file as used now. We create it ourselves, since SQLite would make it readable by all."""
    if not os.path.exists(path):
        for folder in (os.path.dirname(own_folders.cache_dir()), own_folders.cache_dir()):
            os.makedirs(folder, 0o700, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    os.utime(path)


def _discard(path: str) -> None:
    from contextlib import suppress

    for file in (f"{path}-journal", path):
        with suppress(FileNotFoundError):
            os.unlink(file)
