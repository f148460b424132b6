"""Limits that an index states for itself, such as "Keep this file under 140 lines". An agent obeys them."""

import re
from collections.abc import Iterator

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap
from retain.memory.check.rules import Finding
from retain.memory.index.parsed import Index
from retain.memory.notes.store import INDEX

# "under 140 lines", "max 17KB" or "< 25,000 characters".
_LIMIT = re.compile(
    r"(?:\b(?:under|below|max(?:imum)?|limit(?:ed)?|cap(?:ped)?|at most|within"
    r"|exceeds?|more than|first|after|past|up to)\b|[<≤])"
    r"[^\d.;]{0,20}+(?P<figure>\d[\d,]*+(?:\.\d++)?)\s*+(?P<kilo>k?)[\s-]*+"
    r"(?P<unit>lines?|i?b|bytes|char(?:acter)?s)\b",
    re.IGNORECASE,
)
# A sentence about the index: "This file is cut after…", "Stay under…", "Hard limit: …" or a heading.
# "Functions must stay under 50 lines" is about something else.
_ABOUT_THE_INDEX = re.compile(
    r"index|this|memory|entries|pointers|truncat|\bload|^#"
    r"|^\W*+(?:note\W++)?(?:must |please )?(?:stay|keep|keep it) (?:under|below|within|to)"
    r"|^\W*+(?:note\W++)?(?:hard |soft |size |line )?(?:max|limit|cap|budget)",
    re.IGNORECASE,
)
# "this file" or "MEMORY.md". Below the header, only a line with such words can state the index's limit.
_NAMES_THE_INDEX = re.compile(r"this (?:file|index)|MEMORY\.md", re.IGNORECASE)
# The space after "Keep it short."
_SENTENCE_BREAK = re.compile(r"(?<=[.!])\s")

_HEADER_END = 15  # In an index with no entry, the lines above this one are the header.
# Smaller figures are about one entry, as in "at most 2 lines" or "under 150 characters".
_FEWEST_LINES = 20
_SMALLEST_SIZE = 2000
_SIZE_TOLERANCE = 0.03  # The client itself calls 25,000 "24.4KB".


def wrong_ones(index: Index, cap: Cap) -> Iterator[Finding]:
    real = f"{cap.lines:,} lines and {cap.size:,} {loader.UNITS[cap.unit]}"
    for number, line in _lines_about_the_index(index):
        for sentence in filter(_ABOUT_THE_INDEX.search, _SENTENCE_BREAK.split(line)):
            for limit in _LIMIT.finditer(sentence):
                if _is_wrong(limit, cap):
                    yield Finding("stated-limit", INDEX, f'It says "{limit[0]}". The cap is {real}.', number)


def _lines_about_the_index(index: Index) -> Iterator[tuple[int, str]]:
    first_entry = min(index.entry_of, default=_HEADER_END)
    for number, line in enumerate(index.lines, 1):
        has_pointers = number in index.by_line
        if number < first_entry or (not has_pointers and _NAMES_THE_INDEX.search(line)):
            yield number, line


def _is_wrong(limit: re.Match[str], cap: Cap) -> bool:
    figure = float(limit["figure"].replace(",", ""))
    if limit["kilo"]:
        figure *= 1000
    if limit["unit"].lower().startswith("line"):
        return figure >= _FEWEST_LINES and figure != cap.lines
    return figure >= _SMALLEST_SIZE and abs(figure / cap.size - 1) > _SIZE_TOLERANCE
