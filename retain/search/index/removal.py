"""Taking texts out of the index."""

import sqlite3
from collections.abc import Iterable

from retain.search import terms
from retain.search.index import passages
from retain.search.index.tables import NUMBER_BITS


def remove(database: sqlite3.Connection, texts: Iterable[int]) -> None:
    """The caller has begun a transaction. A table that stores no content must be told the terms that are to go."""
    for text in sorted(texts):
        rows = ((id, terms.of(passage.text)) for id, passage in passages.all_of(database, text))
        database.executemany("INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)", rows)
        span = (text << NUMBER_BITS, (text + 1 << NUMBER_BITS) - 1)
        database.execute("DELETE FROM bundles WHERE first BETWEEN ? AND ?", span)
        for table, column in (("places", "text"), ("spills", "text"), ("bookmarks", "text"), ("texts", "id")):
            database.execute(f"DELETE FROM {table} WHERE {column} = ?", (text,))


def texts_of(database: sqlite3.Connection, sessions: Iterable[str]) -> list[int]:
    query = "SELECT id FROM texts WHERE session = ?"
    return [id for session in sessions for (id,) in database.execute(query, (session,))]


def scrub(database: sqlite3.Connection, texts: Iterable[int]) -> None:
    """Remove these texts, and leave nothing in the file of them or of any that was removed earlier."""
    database.execute("PRAGMA secure_delete = ON")
    database.execute("BEGIN")
    remove(database, texts)
    # FTS5 keeps a deleted term until all its segments are merged.
    database.execute("INSERT INTO words (words) VALUES ('optimize')")
    database.execute("COMMIT")
    # Free space inside pages may hold what was deleted before today.
    database.execute("PRAGMA temp_store = FILE")
    database.execute("VACUUM")
