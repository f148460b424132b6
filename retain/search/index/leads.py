"""Which texts make one session. An id can be used again, and a transcript can be rewritten, so it may have several."""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from retain.sessions.policy import LOG, TRANSCRIPT


class _Row(NamedTuple):
    id: int
    lead: int | None
    role: str
    name: str
    began: float
    ended: float


def renew(database: sqlite3.Connection) -> None:
    """A transcript leads itself. Another text goes with the latest transcript that lies beside it, or else of all."""
    by_session: dict[tuple[str, str], list[_Row]] = defaultdict(list)
    query = """
    SELECT agent, coalesce(session, name), id, lead, role, name, coalesce(began, 0), coalesce(ended, 0) FROM texts
    """
    for agent, session, *row in database.execute(query):
        by_session[agent, session].append(_Row(*row))
    changes = []
    for rows in by_session.values():
        transcripts = [row for row in rows if row.role == TRANSCRIPT]
        for row in rows:
            lead = _lead_of(database, row, transcripts) if transcripts else _stand_in(rows)
            if lead.id != row.lead:
                changes.append((lead.id, row.id))
    database.executemany("UPDATE texts SET lead = ? WHERE id = ?", changes)


def _lead_of(database: sqlite3.Connection, row: _Row, transcripts: list[_Row]) -> _Row:
    if row.role == TRANSCRIPT:
        return row
    if len(transcripts) == 1:
        return transcripts[0]
    own = _sources_of(database, row)
    beside = [transcript for transcript in transcripts if own & _sources_of(database, transcript)]
    # A log belongs to no transcript that began after it had ended.
    begun = [transcript for transcript in beside or transcripts if transcript.began <= row.ended]
    return max(begun or beside or transcripts, key=lambda transcript: (transcript.ended, transcript.id))


def _stand_in(rows: list[_Row]) -> _Row:
    """For a session whose transcript is gone."""
    return min(rows, key=lambda row: (row.role != LOG, not row.ended, row.name))


def _sources_of(database: sqlite3.Connection, row: _Row) -> set[int]:
    return {source for (source,) in database.execute("SELECT source FROM places WHERE text = ?", (row.id,))}
