"""Searching a store through its cache. While no file has changed, no note is read and nothing heavy is imported."""

import json
import os
import sqlite3
import zlib

from retain import __version__
from retain.memory.recall import cache, freshness, ranking
from retain.text import query

_SCHEMA = [
    "CREATE TABLE state (stamps BLOB, notes INTEGER, usual_length REAL)",
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, file TEXT, digest BLOB, card TEXT, length INTEGER)",
    f"CREATE VIRTUAL TABLE texts USING fts5(name, description, triggers, body, tokenize = '{query.TOKENIZER}')",
    "CREATE VIRTUAL TABLE counts USING fts5vocab(texts, row)",
    "CREATE VIRTUAL TABLE places USING fts5vocab(texts, instance)",
]


class Found:
    def __init__(self, store: str, card: str, match: ranking.RankedNote) -> None:
        file, note, cue, loads = json.loads(card)
        self.note: str = note
        self.cue: str = cue
        self.loads: bool = loads
        self.path = os.path.normpath(os.path.join(store, file))
        self.retired: bool = file != note
        self.score, self.is_relevant = round(match.score, 4), match.is_relevant


class Search:
    def __init__(self, store: str, cap: tuple[int, int, str], text: str, limit: int) -> None:
        self._store, self._cap, self._text, self._limit = store, cap, text, limit
        self._real = os.path.realpath(store)

    def cached(self) -> list[Found]:
        if not os.path.isdir(self._real):
            return []
        # The stamps hold the path, so two stores of one checksum would only cost time.
        return cache.use(f"recall-{zlib.crc32(os.fsencode(self._real)):08x}", _SCHEMA, self._run)

    def uncached(self) -> list[Found]:
        return cache.run(":memory:", _SCHEMA, self._run)

    def _run(self, database: sqlite3.Connection) -> list[Found]:
        state = repr((__version__, self._cap)).encode() + freshness.of_store(self._real)
        database.execute("BEGIN")
        if not _is_current(database, state):
            database.commit()
            database.execute("BEGIN IMMEDIATE")
            if not _is_current(database, state):  # another session may have done it while we waited
                self._update(database, state)
        found = []
        for match in ranking.rank(database, self._text, self._limit):
            (card,) = database.execute("SELECT card FROM notes WHERE id = ?", (match.id,)).fetchone()
            found.append(Found(self._store, card, match))
        return sorted(found, key=lambda note: (-note.score, note.retired, note.note))

    def _update(self, database: sqlite3.Connection, state: bytes) -> None:
        from retain.memory.recall import indexer

        indexer.update(database, self._store, self._cap)
        database.execute("DELETE FROM state")
        database.execute("INSERT INTO state SELECT ?, count(*), coalesce(avg(length), 0) FROM notes", (state,))
        cache.prune()


def _is_current(database: sqlite3.Connection, state: bytes) -> bool:
    return bool(database.execute("SELECT 1 FROM state WHERE stamps = ?", (state,)).fetchone())
