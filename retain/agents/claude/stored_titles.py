"""The titles that the client stores in a transcript."""

import io
import zlib

import msgspec

from retain.agents import jsonl
from retain.agents.claude.records import Record

TYPES = ("custom-title", "ai-title", "summary")  # of the records that hold a title, best first
_MOST_UNPROVEN = 500
_MOST_RECENT = 64
_LONGEST = 2000  # characters
_TITLE_MARK = b'-title"'
_MESSAGE_START = b'{"parentUuid"'
_MESSAGE_END = 512  # bytes, which is room for a record with a title of usual length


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
        searched = _with_messages_cut_to_their_ends(lines)
        if self.unproven or b'"summary"' in searched:
            return None
        return list(jsonl.lines_with([_TITLE_MARK], lines)) if _TITLE_MARK in searched else []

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


def _with_messages_cut_to_their_ends(lines: bytes) -> bytes:
    """Messages are nearly all of a transcript, and searching them would add a third to the time of an apply.

    The end of each is kept: if a crash cut the message short, the next record is on the same line.
    """
    kept = [line[-_MESSAGE_END:] if line.startswith(_MESSAGE_START) else line for line in io.BytesIO(lines)]
    return b"".join(kept)
