"""What the client loads of an index or an instruction file, as measured on version 2.1.358."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from retain.agents.claude import paths
from retain.system import fs
from retain.text.markdown import parser

if TYPE_CHECKING:
    from retain.config import Memory

INDEX = paths.INDEX
LARGEST_FILE = 4 * fs.MIB  # a larger index is not loaded at all
UNITS = {"utf-16": "UTF-16 units", "bytes": "bytes", "characters": "characters"}
_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_OPENING = re.compile(r"\ufeff?---[^\S\n]*\n")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


class Cap(NamedTuple):
    lines: int = 200
    size: int = 25_000
    unit: str = "utf-16"

    @classmethod
    def of(cls, settings: "Memory") -> "Cap":
        return cls(settings.max_lines, settings.max_size, settings.unit)

    def measure(self, text: str) -> int:
        if self.unit == "characters" or text.isascii():
            return len(text)
        return len(text.encode()) if self.unit == "bytes" else len(text.encode("utf-16-le")) // 2


class Line(NamedTuple):
    number: int  # in the file, from 1
    text: str


class Loaded(NamedTuple):
    counted: list[Line]  # all that counts toward the cap
    kept: list[Line]  # what the model sees; an over-long first line is cut short
    size: int

    @property
    def is_whole(self) -> bool:
        return self.kept == self.counted

    @property
    def last_line(self) -> int:
        return self.kept[-1].number if self.kept else 0


def is_store_of(store: Path, project: Path) -> bool:
    """Whether a store lies where the client looks for this project's memory, unless settings name another place."""
    return store.parent.name == paths.slug(project)


def front_matter_end(text: str) -> int:
    """0 if there is none. It need not be YAML, and ends at the first `---`, even in mid-line."""
    opening = _OPENING.match(text)
    close = text.find("---", opening.end()) if opening else -1
    return len(text) - len(text[close + 3 :].lstrip(_SPACE)) if close >= 0 else 0


def visible(text: str) -> list[Line]:
    """A file less its front matter, its block comments and the white space at both ends."""
    start = front_matter_end(text)
    lines = [Line(*line) for line in enumerate(text[start:].split("\n"), text.count("\n", 0, start) + 1)]
    if "<!--" in text:
        lines = _without_comments(lines)
    filled = [index for index, line in enumerate(lines) if line.text.strip(_SPACE)]
    lines = lines[filled[0] : filled[-1] + 1] if filled else []
    if lines:
        lines[0] = Line(lines[0].number, lines[0].text.lstrip(_SPACE))
        lines[-1] = Line(lines[-1].number, lines[-1].text.rstrip(_SPACE))
    return lines


def _without_comments(lines: list[Line]) -> list[Line]:
    # Where it drops a comment, the client also ends a line at CRLF and at a lone CR.
    bare = [Line(number, part) for number, text in lines for part in text.removesuffix("\r").split("\r")]
    tokens = parser.blocks("\n".join(text for _, text in bare))
    blocks = [
        token.map
        for token in tokens
        if token.type == "html_block" and token.map and not token.level
        if token.content.lstrip().startswith("<!--") and "-->" in token.content
    ]
    result, position = [], 0
    for first, end in blocks:
        result += bare[position:first]
        closed, mark, after = "\n".join(text for _, text in bare[first:end]).rpartition("-->")
        rest = _COMMENT.sub("", closed + mark) + after
        position = end
        if rest.strip():
            result.append(Line(bare[end - 1].number, rest))
        while not rest.strip() and position < len(bare) and not bare[position].text:
            position += 1
    return result + bare[position:] if blocks else lines


def load(data: bytes, cap: Cap) -> Loaded:
    text = data.decode(errors="replace")
    too_large = len(data) > LARGEST_FILE
    counted = [Line(*line) for line in enumerate(text.rstrip().split("\n"), 1)] if too_large else visible(text)
    kept: list[Line] = []
    end = -1
    for line in [] if too_large else counted[: cap.lines]:
        end += 1 + cap.measure(line.text)
        if end > cap.size:
            kept = kept or [Line(line.number, _cut(line.text, cap))]
            break
        kept.append(line)
    return Loaded(counted, kept, cap.measure("\n".join(line.text for line in counted)))


def _cut(text: str, cap: Cap) -> str:
    if cap.unit == "characters":
        return text[: cap.size]
    encoding, width = ("utf-8", 1) if cap.unit == "bytes" else ("utf-16-le", 2)
    return text.encode(encoding)[: cap.size * width].decode(encoding, errors="ignore")
