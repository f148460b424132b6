"""Searching a store through its cache. While no file has changed, no note is read and nothing heavy is imported."""

import json
import os
import sqlite3
import zlib

from retain import __version__
from retain.memory.recall import cache, freshness, ranking, recall_query

_SCHEMA = [
    # One row: the store's fingerprint when it was indexed, how many notes it had, and the mean length of their bodies.
    "CREATE TABLE state (stamps BLOB, notes INTEGER, usual_length REAL)",
    # A row for each note. Its `card` is what a result shows, as JSON.
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, file TEXT, digest BLOB, card TEXT, length INTEGER)",
    # The terms of each note, under the same id.
    f"CREATE VIRTUAL TABLE texts USING fts5(name, description, triggers, body, tokenize = '{recall_query.TOKENIZER}')",
    # Two views of `texts`: how many notes have each stem, and each place where a stem stands.
    "CREATE VIRTUAL TABLE counts USING fts5vocab(texts, row)",
    "CREATE VIRTUAL TABLE places USING fts5vocab(texts, instance)",
]


class Found:
    """A note that bears on the text."""

    def __init__(self, store: str, card: str, ranked: ranking.RankedNote) -> None:
        file, note, line, loads = json.loads(card)
        self.note: str = note  # its name, without `retired/`
        self.path = os.path.normpath(os.path.join(store, file))
        self.retired: bool = file != note
        self.cue: str = line  # its whole line in the index, with the pointer
        self.loads: bool = loads  # whether the client loads a pointer to it anyway
        self.score = round(ranked.score, 4)
        self.is_relevant = ranked.is_relevant


class Search:
    """One text to look for in one store.

    `cap` has the fields of the loader's `Cap`, whose module is too heavy for the prompt hook to import.
    """

    def __init__(self, store: str, cap: tuple[int, int, str], text: str, limit: int) -> None:
        self._store = store
        self._real_path = os.path.realpath(store)
        self._cap = cap
        self._text = text
        self._limit = limit

    def cached(self) -> list[Found]:
        if not os.path.isdir(self._real_path):
            return []
        # Two stores with one checksum would share a file. That only costs time, since the fingerprint has the path.
        checksum = zlib.crc32(os.fsencode(self._real_path))
        return cache.use(f"recall-{checksum:08x}", _SCHEMA, self._run)

    def uncached(self) -> list[Found]:
        return cache.in_memory(_SCHEMA, self._run)

    def _run(self, database: sqlite3.Connection) -> list[Found]:
        self._begin_on_current_tables(database)
        found = []
        for ranked in ranking.rank(database, self._text, self._limit):
            (card,) = database.execute("SELECT card FROM notes WHERE id = ?", (ranked.id,)).fetchone()
            found.append(Found(self._store, card, ranked))
        return sorted(found, key=lambda note: (-note.score, note.retired, note.note))

    def _begin_on_current_tables(self, database: sqlite3.Connection) -> None:
        """Begin a transaction in which the tables match the store. Only an update takes the lock for writing."""
        # Another cap changes which notes load, and another version of retain may word their lines differently.
        fingerprint = repr((__version__, self._cap)).encode() + freshness.of_store(self._real_path)
        database.execute("BEGIN")
        if _is_current(database, fingerprint):
            return
        database.commit()
        database.execute("BEGIN IMMEDIATE")
        # Another session may have updated them while we waited for the lock.
        if not _is_current(database, fingerprint):
            self._update(database, fingerprint)

    def _update(self, database: sqlite3.Connection, fingerprint: bytes) -> None:
        from retain.memory.recall import indexer

        indexer.update(database, self._store, self._cap)
        database.execute("DELETE FROM state")
        database.execute("INSERT INTO state SELECT ?, count(*), coalesce(avg(length), 0) FROM notes", (fingerprint,))
        cache.prune()


def _is_current(database: sqlite3.Connection, fingerprint: bytes) -> bool:
    return database.execute("SELECT 1 FROM state WHERE stamps = ?", (fingerprint,)).fetchone() is not None
