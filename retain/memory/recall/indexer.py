"""Bringing a store's search tables up to date."""

import hashlib
import json
import sqlite3
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.memory.notes import store
from retain.memory.recall import documents, terms
from retain.memory.recall.documents import SearchTexts


class _NoteRow(NamedTuple):
    """A row of the `notes` table. Names are kept as JSON there, since they need not be UTF-8."""

    id: int | None  # None until the row is written
    file: str
    digest: bytes  # of the texts that are searched
    card: str  # all that a result shows


def update(database: sqlite3.Connection, path: str, cap: tuple[int, int, str]) -> None:
    """Only a note whose words changed is indexed again."""
    rows = map(_NoteRow._make, database.execute("SELECT id, file, digest, card FROM notes"))
    old_rows = {row.file: row for row in rows}
    for document in documents.of(store.read(Path(path)), Cap(*cap)):
        file = json.dumps(document.file)
        old = old_rows.pop(file, None)
        new = _NoteRow(
            id=old.id if old else None,
            file=file,
            digest=hashlib.sha256(json.dumps(document.texts).encode()).digest(),
            card=json.dumps([document.file, document.note, document.line, document.loads]),
        )
        if not old or new.digest != old.digest:
            _write(database, new, document.texts)
        elif new.card != old.card:
            database.execute("UPDATE notes SET card = ? WHERE id = ?", (new.card, new.id))
    # The rows that are left belong to notes that are gone.
    for row in old_rows.values():
        database.execute("DELETE FROM notes WHERE id = ?", (row.id,))
        database.execute("DELETE FROM texts WHERE rowid = ?", (row.id,))


def _write(database: sqlite3.Connection, row: _NoteRow, texts: SearchTexts) -> None:
    body_terms = terms.of(texts.body)
    written = database.execute(
        "REPLACE INTO notes (id, file, digest, card, length) VALUES (?, ?, ?, ?, ?)", (*row, len(body_terms))
    )
    head_columns = [_each_term_once(text) for text in (texts.name, texts.description, texts.triggers)]
    database.execute(
        "REPLACE INTO texts (rowid, name, description, triggers, body) VALUES (?, ?, ?, ?, ?)",
        (written.lastrowid, *head_columns, " ".join(body_terms)),
    )


def _each_term_once(text: str) -> str:
    """A note's file name, its `name` and its title mostly repeat each other, which should not raise its score."""
    return " ".join(dict.fromkeys(terms.of(text)))
