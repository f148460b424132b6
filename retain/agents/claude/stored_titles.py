"""The titles that the client stores in a transcript."""

import zlib

import msgspec

from retain.agents import jsonl
from retain.agents.claude.records import Record

TYPES = ("custom-title", "ai-title", "summary")  # of the records that hold a title, best first
_MOST_UNPROVEN = 500
_MOST_RECENT = 64
_LONGEST = 2000  # characters


class StoredTitles(msgspec.Struct, omit_defaults=True):
    """Old clients write other sessions' summaries into a transcript, so one counts only if its leaf is in this one."""

    latest: dict[str, str] = {}  # by the type of record
    unproven: dict[str, str] = {}  # summaries, by the id of their leaf
    recent: list[int] = []  # checksums of the last ids, for a summary that follows its leaf

    @property
    def best(self) -> str | None:
        return next((self.latest[kind] for kind in TYPES if kind in self.latest), None)

    def lines_among(self, lines: bytes) -> list[bytes] | None:
        """A summary needs the ids of the records around it."""
        return None if self.unproven or b'"summary"' in lines else list(jsonl.lines_with([b'-title"'], lines))

    def note_title(self, record: Record) -> None:
        text = (record.custom_title or record.ai_title or record.summary or "").strip()[:_LONGEST]
        leaf = record.leaf_uuid if record.type == "summary" else None
        if not text:
            return
        if not leaf or zlib.crc32(leaf.encode()) in self.recent:
            self.latest[record.type] = text
        elif len(self.unproven) < _MOST_UNPROVEN:
            self.unproven[leaf] = text

    def note_id(self, id: str) -> None:
        if id in self.unproven:
            self.latest["summary"] = self.unproven.pop(id)
        self.recent.append(zlib.crc32(id.encode()))
        del self.recent[:-_MOST_RECENT]
