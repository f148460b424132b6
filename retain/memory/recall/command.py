"""`retain memory recall`."""

import sqlite3
from pathlib import Path

from retain.base.derived_database import BusyError
from retain.base.errors import RetainError
from retain.memory.recall.search import RecalledNote, Search
from retain.memory.stores import Stores


def recall(stores: Stores, store: Path, text: str, limit: int) -> list[RecalledNote]:
    search = Search(str(store), stores.settings.cap, text, limit)
    try:
        return search.cached()
    except (BusyError, OSError, sqlite3.Error):
        # With a busy cache, or a full or read-only disk, the search only takes longer.
        pass
    try:
        return search.uncached()
    except sqlite3.Error as error:
        raise RetainError(f"Cannot search: {error}. Use a Python whose SQLite has FTS5.") from None
