"""A Markdown file's headings, anchors, links and definitions, by line."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from retain.text.markdown import front_matter, parser

if TYPE_CHECKING:
    from retain.text.markdown.parser import Token

BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # as the parser counts them
_ATTRIBUTE = re.compile(r"""\s(id|name|href|src)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""", re.I)
_LONE_ANCHOR = re.compile(r"<a\s+(?:id|name)=[^<>]*>(?:</a>)?\s*", re.I)
_FOOTNOTE = re.compile(r"\[(\^[^\]\s]{1,200})\]")
_STILL_OVERSIZED = 25_000  # characters


class Heading(NamedTuple):
    line: int
    level: int
    title: str
    source: str  # with its markup
    is_nested: bool  # in a list or a quotation, where no cut can be made


class Anchor(NamedTuple):
    line: int
    name: str
    title: str
    slug: str  # of a heading, before it is numbered; empty for an anchor that is spelled out


class Definition(NamedTuple):
    """Of a reference-style link, or of a footnote."""

    start: int
    end: int


class Section(NamedTuple):
    start: int
    end: int
    heading: Heading


def numbered(slugs: Iterable[str]) -> list[str]:
    """As GitHub tells equal headings apart."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for slug in slugs:
        name = slug
        while name in names:
            repeats[slug] += 1
            name = f"{slug}-{repeats[slug]}"
        names[name] = None
    return list(names)


def _slug(title: str) -> str:
    return "".join(c for c in title.lower() if c in " -_" or unicodedata.category(c)[0] in "LNM").replace(" ", "-")


class Outline:
    """Lines count from 0, below the front matter."""

    def __init__(self, text: str) -> None:
        body = front_matter.body(text)
        self.text = text
        self.head = text[: len(text) - len(body)]
        self.newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
        self.lines: list[str] = _LINE.findall(body)
        self.headings: list[Heading] = []
        self.anchors: list[Anchor] = []
        self.targets: dict[int, list[str]] = {}
        self.labels: dict[int, list[str]] = {}
        self.definitions: dict[str, Definition] = {}
        self._parse(body)

    def between(self, start: int, end: int) -> str:
        return "".join(self.lines[start:end])

    def sections(self, level: int) -> list[Section]:
        """A title, which no other heading equals in rank, belongs to the preamble."""
        cuts = [heading for heading in self.headings if heading.level <= level and not heading.is_nested]
        if len(cuts) > 1 and all(heading.level > cuts[0].level for heading in cuts[1:]):
            del cuts[0]
        starts = [*(self._start(heading) for heading in cuts), len(self.lines)]
        return [Section(start, end, heading) for (start, end), heading in zip(pairwise(starts), cuts, strict=True)]

    def default_level(self) -> int:
        """The first that cuts at all, or a deeper one while a single section would be most of the problem."""
        offsets = [0, *accumulate(map(len, self.lines))]
        levels = sorted({heading.level for heading in self.headings if not heading.is_nested})
        largest = {
            level: max(offsets[section.end] - offsets[section.start] for section in sections)
            for level in levels
            if len(sections := self.sections(level)) > 1
        }
        enough = max(_STILL_OVERSIZED, offsets[-1] / 2, min(largest.values(), default=0))
        return next((level for level, size in largest.items() if size <= enough), max(levels, default=1))

    def _start(self, heading: Heading) -> int:
        """An anchor on a line of its own goes with the heading below it."""
        above = heading.line - 1
        while above > 0 and not self.lines[above].strip():
            above -= 1
        stands_alone = above == 0 or (above > 0 and not self.lines[above - 1].strip())
        return above if stands_alone and _LONE_ANCHOR.fullmatch(self.lines[above]) else heading.line

    def _parse(self, body: str) -> None:
        known: dict[str, Any] = {}
        blocks = parser.blocks(body, known, tables=True)
        references = known.get("references", {})
        for label in list(references):
            self.definitions[label] = Definition(*references[label]["map"])
            if label.startswith("^"):  # a footnote of one word passes for a link's definition
                del references[label]
        for position, block in enumerate(blocks):
            line = block.map[0] if block.map else 0
            if block.type == "html_block":
                self._html(line, block.content)
            elif block.type == "inline":
                opening = blocks[position - 1]
                is_heading = opening.type == "heading_open"
                if is_heading or "]" in block.content or "<" in block.content:
                    spans = parser.spans(block.content, known)
                    if is_heading:
                        self._heading(line, opening, block.content, spans)
                    self._spans(line, spans)
                    self._footnotes(line, block.content)
        names = iter(numbered(anchor.slug for anchor in self.anchors if anchor.slug))
        self.anchors = [anchor._replace(name=next(names)) if anchor.slug else anchor for anchor in self.anchors]

    def _heading(self, line: int, opening: "Token", source: str, spans: "list[Token]") -> None:
        words = (s.content if s.type in ("text", "code_inline") else " " * s.type.endswith("break") for s in spans)
        title = "".join(words).strip()
        if own := re.search(r"\{#([\w-]+)\}$", title):
            title = title[: own.start()].strip()
            self.anchors.append(Anchor(line, own[1], title, ""))
        self.headings.append(Heading(line, int(opening.tag[1]), title, source, opening.level > 0))
        if slug := _slug(title):
            self.anchors.append(Anchor(line, slug, title, slug))

    def _spans(self, line: int, spans: "list[Token]") -> None:
        for span in spans:
            if span.type == "html_inline":
                self._html(line, span.content)
            elif span.type in ("link_open", "image"):
                self.targets.setdefault(line, []).append(str(span.attrs.get("href", span.attrs.get("src"))))
                if label := span.meta.get("label"):
                    self.labels.setdefault(line, []).append(label)
            elif span.type == "text" and "[^" in span.content:
                self.labels.setdefault(line, []).extend(label.upper() for label in _FOOTNOTE.findall(span.content))

    def _html(self, line: int, text: str) -> None:
        for tag in re.findall(r"<[A-Za-z][^<>]*>", text):
            for key, *spellings in _ATTRIBUTE.findall(tag):
                value = html.unescape("".join(spellings))
                if key.lower() in ("href", "src"):
                    self.targets.setdefault(line, []).append(value)
                elif key.lower() == "id" or re.match(r"<a\s", tag, re.I):
                    self.anchors.append(Anchor(line, value, value, ""))

    def _footnotes(self, line: int, paragraph: str) -> None:
        if (first := _FOOTNOTE.match(paragraph)) and paragraph[first.end() :].startswith(":"):
            end = line + paragraph.count("\n") + 1
            while end < len(self.lines) and (not self.lines[end].strip() or self.lines[end].startswith(("    ", "\t"))):
                end += 1
            for label in re.findall(rf"(?m)^{_FOOTNOTE.pattern}:", paragraph):
                self.definitions.setdefault(label.upper(), Definition(line, end))
