"""SQLite files that hold nothing of their own: one that is damaged, or of another version, is made anew."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable

from retain.system import own_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Result = TypeVar("Result")

VERSION = 1  # of the tables, and of how terms are made
_WAIT = 8  # seconds, while another session indexes
_MOST_FILES, _MOST_BYTES = 64, 256 * 2**20
_DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError, LookupError, ArithmeticError, MemoryError)


class BusyError(Exception):
    pass


def use(name: str, schema: list[str], work: Callable[[sqlite3.Connection], Result]) -> Result:
    """`work` may run more than once. A transaction that it leaves open is committed."""
    path = os.path.join(own_folders.cache_dir(), f"{name}.sqlite")
    attempts = 3
    while True:
        try:
            _touch(path)
            return run(path, schema, work)
        except (*_DAMAGE, FileNotFoundError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise BusyError from None
            if not (attempts := attempts - 1):
                raise
            _discard(path)


def run(path: str, schema: list[str], work: Callable[[sqlite3.Connection], Result]) -> Result:
    database = sqlite3.connect(path, timeout=_WAIT, isolation_level=None)
    try:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA temp_store = MEMORY")
        if not _version(database):
            database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("BEGIN IMMEDIATE")
            for statement in [] if _version(database) else [*schema, f"PRAGMA user_version = {VERSION}"]:
                database.execute(statement)
            database.commit()
        if _version(database) != VERSION:
            raise sqlite3.DatabaseError("the cache is of another version")
        result = work(database)
        database.commit()
        return result
    finally:
        database.close()


def prune() -> None:
    """Drop the files that were used longest ago, past a number and a total size. The two newest are in use."""
    try:
        with os.scandir(own_folders.cache_dir()) as listing:
            files = [(entry.stat(), entry.path) for entry in listing if entry.name.endswith(".sqlite")]
        total = 0
        for number, (status, path) in enumerate(sorted(files, key=lambda file: -file[0].st_mtime_ns)):
            total += status.st_size
            if number >= _MOST_FILES or (total > _MOST_BYTES and number > 1):
                _discard(path)
    except OSError:  # another session is at it too
        return


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _touch(path: str) -> None:
    """SQLite would make the file readable by all. Its time says when it was last used."""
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
