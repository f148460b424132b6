"""Bringing a store's search tables up to date."""

import hashlib
import json
import sqlite3
from pathlib import Path

from retain.agents.claude.loader import Cap
from retain.memory.notes import store
from retain.memory.recall import documents
from retain.text import search_terms


def update(database: sqlite3.Connection, path: str, cap: tuple[int, int, str]) -> None:
    """Only a note whose words changed is indexed again. Names are kept as JSON, since they need not be UTF-8."""
    rows = database.execute("SELECT file, id, digest, card FROM notes")
    known = {file: (id, digest, card) for file, id, digest, card in rows}
    for card in documents.of(store.read(Path(path)), Cap(*cap)):
        file, shown = json.dumps(card.file), json.dumps([card.file, card.note, card.cue, card.loads])
        digest = hashlib.sha256(json.dumps(card.fields).encode()).digest()
        id, old_digest, old_shown = known.pop(file, (None, None, None))
        if digest != old_digest:
            *heads, body = map(search_terms.of, card.fields)
            row = (id, file, digest, shown, len(body))
            id = database.execute("REPLACE INTO notes VALUES (?, ?, ?, ?, ?)", row).lastrowid
            texts = [*(" ".join(dict.fromkeys(head)) for head in heads), " ".join(body)]
            database.execute(
                "REPLACE INTO texts (rowid, name, description, triggers, body) VALUES (?, ?, ?, ?, ?)", (id, *texts)
            )
        elif shown != old_shown:
            database.execute("UPDATE notes SET card = ? WHERE id = ?", (shown, id))
    for id, _, _ in known.values():
        database.execute("DELETE FROM notes WHERE id = ?", (id,))
        database.execute("DELETE FROM texts WHERE rowid = ?", (id,))
