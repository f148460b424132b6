"""Finding text in what was said in a stored transcript."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import product
from typing import NamedTuple

from retain.agents import jsonl
from retain.agents.messages import AGENT, USER, Message

_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_CONTEXT = 60  # characters on each side of a match
_SHORTEST_NEEDLE = 3  # a shorter ASCII word, such as `of`, is on too many lines to pick them by
# Two letters outside ASCII, such as `日本`, or else any one such character.
_NOT_ASCII = re.compile(r"[^\W\x00-\x7f]{2}|[^\x00-\x7f]")
# A word that JSON never escapes, such as `max_size2`.
_ASCII_WORD = re.compile("[A-Za-z0-9_]+")


class Hit(NamedTuple):
    at: datetime | None
    speaker: str
    snippet: str


def _normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_STRAIGHT).split())


class Query:
    """Matches in any letter case, spacing, Unicode form and style of quotes."""

    def __init__(self, text: str) -> None:
        text = _normalized(text)
        self._pattern = re.compile(re.escape(text), re.IGNORECASE)
        # Parsing every file would take five times as long, so one is picked by bytes that any escaping must hold.
        words = [word.encode() for word in _ASCII_WORD.findall(text.lower())]
        self._words = sorted(words, key=len, reverse=True)
        self._needles = _needles(text, self._words)

    def lines(self, data: Iterable[bytes]) -> Iterator[bytes | None]:
        """The lines that may match. None stands for one that may, and is too long to parse."""
        carried: list[bytes] = []  # the pieces of the line that the last chunk ended in
        length, too_long_matches = 0, False
        for chunk in data:
            first = chunk.find(b"\n") + 1
            carried.append(chunk[:first] if first else chunk)
            length += len(carried[-1])
            if length > jsonl.LONGEST_LINE:
                too_long_matches |= any(needle in part.lower() for part in carried for needle in self._needles)
                carried = []
            if first:
                yield from [None] if too_long_matches else self._pick(b"".join(carried))
                last = chunk.rfind(b"\n") + 1
                yield from self._pick(chunk, first, last)
                carried, length, too_long_matches = [chunk[last:]], len(chunk) - last, False
        yield from [None] if too_long_matches else self._pick(b"".join(carried))

    def _pick(self, block: bytes, begin: int = 0, end: int | None = None) -> Iterator[bytes]:
        """The lines of the block, from `begin` to `end`, that hold a needle and all the ASCII words."""
        lowered = block.lower()
        if not all(word in lowered for word in self._words):
            return iter(())
        if end is None:
            end = len(block)
        spans = set()
        for needle in self._needles:
            position = begin
            while (position := lowered.find(needle, position, end)) >= 0:
                start = block.rfind(b"\n", 0, position) + 1
                position = block.find(b"\n", position) + 1 or end
                if all(lowered.find(word, start, position) >= 0 for word in self._words[1:]):
                    spans.add((start, position))
        return (block[start:stop] for start, stop in sorted(spans))

    def hits(self, messages: Iterable[Message]) -> Iterator[Hit]:
        for message in (message for message in messages if message.kind in (USER, AGENT)):
            text = _normalized(message.text)
            if match := self._pattern.search(text):
                yield Hit(message.at, message.speaker, _snippet(text, match))


def _snippet(text: str, match: re.Match[str]) -> str:
    start, end = max(0, match.start() - _CONTEXT), match.end() + _CONTEXT
    before = "..." if start else ""
    after = "..." if end < len(text) else ""
    return before + text[start:end] + after


def _needles(text: str, words: list[bytes]) -> set[bytes]:
    """Bytes in lower case, of which a matching line must hold one, however its JSON is escaped."""
    longest_word = words[0] if words else b""
    letters = _NOT_ASCII.search(text)
    if not letters or len(longest_word) >= _SHORTEST_NEEDLE:
        return {longest_word or b'"'}  # every record has a quote
    cases = map("".join, product(*({letter, letter.lower(), letter.upper()} for letter in letters[0])))
    forms = {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}
    as_written = {form.encode(errors="replace") for form in forms}
    as_escaped = {json.dumps(form)[1:-1].encode() for form in forms}
    return {needle.lower() for needle in as_written | as_escaped}
