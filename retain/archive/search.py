"""Finding text in what was said in a stored transcript."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import product
from typing import NamedTuple

from retain.agents import jsonl
from retain.agents.claude import speech

_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_CONTEXT = 60


class Hit(NamedTuple):
    at: datetime | None
    speaker: str
    snippet: str


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_STRAIGHT).split())


class Query:
    """Matches in any letter case, spacing, Unicode form and style of quotes."""

    def __init__(self, text: str) -> None:
        text = _plain(text)
        self._pattern = re.compile(re.escape(text), re.IGNORECASE)
        # Parsing every line would take ten times as long, so lines are picked by bytes that any escaping must hold.
        self._words = sorted((word.encode() for word in re.findall("[A-Za-z0-9_]+", text.lower())), key=len)[::-1]
        letters = re.search(r"[^\W\x00-\x7f]{2}|[^\x00-\x7f]", text)
        if letters and (not self._words or len(self._words[0]) < 3):
            cases = map("".join, product(*({letter, letter.lower(), letter.upper()} for letter in letters[0])))
            forms = {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}
            spelled = {
                data for form in forms for data in (form.encode(errors="replace"), json.dumps(form)[1:-1].encode())
            }
            self._needles = {data.lower() for data in spelled}
        else:
            self._needles = {self._words[0] if self._words else b'"'}

    def lines(self, data: Iterable[bytes]) -> Iterator[bytes | None]:
        """The lines that may match. None stands for one that may, and is too long to parse."""
        carried: list[bytes] = []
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
        lowered, end = block.lower(), len(block) if end is None else end
        spans = set()
        for needle in self._needles if all(word in lowered for word in self._words) else ():
            position = begin
            while (position := lowered.find(needle, position, end)) >= 0:
                start, position = block.rfind(b"\n", 0, position) + 1, block.find(b"\n", position) + 1 or end
                if all(lowered.find(word, start, position) >= 0 for word in self._words[1:]):
                    spans.add((start, position))
        return (block[start:stop] for start, stop in sorted(spans))

    def hits(self, line: bytes, types: Sequence[str]) -> Iterator[Hit]:
        for record in jsonl.on_line(line):
            text = _plain(speech.said(record)) if record.get("type") in types else ""
            if match := self._pattern.search(text):
                start, end = max(0, match.start() - _CONTEXT), match.end() + _CONTEXT
                snippet = ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
                yield Hit(jsonl.parse_time(record.get("timestamp")), record["type"], snippet)
