"""The titles of archived sessions. retain 0.1.0 recorded a wrong one for some, so those of its runs are read again."""

import sqlite3
from contextlib import closing, suppress
from functools import cached_property

from msgspec.structs import replace

from retain.agents import reading
from retain.archive.holders import Holder
from retain.archive.manifest import SessionRecord
from retain.archive.runs import Run
from retain.classify.policy import TRANSCRIPT
from retain.errors import RetainError
from retain.find import sources
from retain.find.index import tables
from retain.system import fs

_INDEXED = """
SELECT run, session, title FROM texts JOIN places ON text = texts.id JOIN sources ON sources.id = source
WHERE role = ? AND run IS NOT NULL AND places.size = texts.size
"""


class Titles:
    def __init__(self) -> None:
        self._transcripts: dict[str, dict[str | None, sources.File]] = {}  # by run and session

    def corrected(self, holder: Holder, record: SessionRecord) -> SessionRecord:
        if not isinstance(holder, Run) or holder.manifest.has_parsed_titles:
            return record
        known, key = self._indexed, (holder.id, record.id)
        if key not in known:
            with suppress(OSError, RetainError, KeyError):
                file = self._transcripts_of(holder)[record.id]
                known[key] = reading.title_of(file.agent, file.as_transcript, file.read(0))
        return replace(record, title=known.get(key, record.title))

    def _transcripts_of(self, run: Run) -> dict[str | None, sources.File]:
        if run.id not in self._transcripts:
            self._transcripts[run.id] = {file.session: file for file in sources.held_by(run) if file.role == TRANSCRIPT}
        return self._transcripts[run.id]

    @cached_property
    def _indexed(self) -> dict[tuple[str, str], str | None]:
        """What the search index knows spares the reading. It is not built or waited for."""
        if fs.exists(tables.path()):
            with suppress(sqlite3.Error), closing(sqlite3.connect(fs.extended(tables.path()), timeout=0)) as database:
                return {(run, session): title for run, session, title in database.execute(_INDEXED, (TRANSCRIPT,))}
        return {}
