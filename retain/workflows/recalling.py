"""`retain memory recall`."""

import sqlite3
from pathlib import Path

from retain.errors import RetainError
from retain.memory.cache import BusyError
from retain.memory.search import Found, Search
from retain.workflows.stores import Home


def recall(home: Home, store: Path, text: str, limit: int) -> list[Found]:
    search = Search(str(store), home.settings.cap, text, limit)
    try:
        return search.cached()
    except (BusyError, OSError, sqlite3.Error):  # a full or read-only disk only costs time
        pass
    try:
        return search.uncached()
    except sqlite3.Error as error:
        raise RetainError(f"Cannot search: {error}. Use a Python whose SQLite has FTS5.") from None
