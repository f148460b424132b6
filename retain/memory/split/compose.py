"""The router and the successors. Sections are never edited: what keeps their links working is written above them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from retain.base import units
from retain.base.markdown import front_matter, plain_text
from retain.base.markdown.anchors import Anchor
from retain.base.markdown.front_matter import BOM
from retain.base.markdown.outline import Outline
from retain.memory.split.cross_links import CrossLinks
from retain.memory.split.sections import Section

_LINE_END = re.compile(r"\r?\n")
_LONGEST_TITLE = 120  # In characters. A paragraph with "---" right below it is a heading, and may be far longer.
_UNTITLED = "Untitled"


class Piece(NamedTuple):
    """Where some of the original's bytes are to be found."""

    file: Path
    start: int
    end: int


class Layout(NamedTuple):
    files: dict[Path, bytes]  # The router comes last.
    pieces: list[Piece]  # In the original's order.
    table: str  # All that the router gains.

    def rejoined(self) -> bytes:
        """The pieces put together again, which must give the original."""
        return b"".join(self.files[piece.file][piece.start : piece.end] for piece in self.pieces)


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


class Composer:
    """`groups` has the sections of each successor. The other `sections` stay in the router."""

    def __init__(
        self, outline: Outline, router: Path, sections: list[Section], groups: dict[Path, list[Section]]
    ) -> None:
        self.links = CrossLinks(outline, router, sections, groups)
        self._outline = outline
        self._router = router
        self._sections = sections
        self._groups = groups
        self._original_name = front_matter.fields(outline.text).get("name") or router.stem

    def layout(self, remarks: Sequence[str] = (), fields: Mapping[str, str] | None = None) -> Layout:
        """`remarks` go below the router's table. With `fields`, each successor is a note that has them."""
        outline = self._outline
        files = {file: bytearray(self._header(file, fields).encode()) for file in self._groups}

        preamble = (outline.head + outline.between(0, self._sections[0].start)).encode()
        introduction = "These sections are in files of their own. Read those that the task calls for."
        table = self._as_blocks([introduction, self._table(), *remarks, *self._link_support(self._router)])
        files[self._router] = bytearray(preamble)
        self._end_with_a_blank_line(files[self._router])
        files[self._router] += table.encode()

        pieces = [Piece(self._router, 0, len(preamble))]
        for section in self._sections:
            file = self.links.file_of(section.start)
            content = files[file]
            self._end_with_a_blank_line(content)
            start = len(content)
            content += self._bytes_of(section)
            pieces.append(Piece(file, start, len(content)))
        return Layout({file: bytes(content) for file, content in files.items()}, pieces, table)

    def _bytes_of(self, section: Section) -> bytes:
        return self._outline.between(section.start, section.end).encode()

    def _end_with_a_blank_line(self, content: bytearray) -> None:
        """Without one, what is added next could run on in the last paragraph."""
        if content in (b"", BOM.encode()):
            return
        while not content.endswith((b"\n\n", b"\n\r\n")):
            content += self._outline.newline.encode()

    def _as_blocks(self, blocks: list[str]) -> str:
        """Each block with a blank line after it, and with the original's line ends."""
        text = "".join(f"{block}\n\n" for block in blocks)
        return _LINE_END.sub(self._outline.newline, text)

    def _table(self) -> str:
        rows = ["| Section | Size |", "|---|--:|"]
        for section in self._sections:
            file = self.links.file_of(section.start)
            if file != self._router:
                rows.append(self._row(section, file))
        return "\n".join(rows)

    def _row(self, section: Section, successor: Path) -> str:
        """The row carries all the section's anchors, so that an old link to one of them arrives beside the new link."""
        anchors = self.links.anchors_in(section)
        of_the_heading = [anchor for anchor in anchors if anchor.line == section.heading.line]
        shares_its_successor = len(self._groups[successor]) > 1
        place = of_the_heading[0] if of_the_heading and shares_its_successor else None
        link = self._link(section.heading.title, self._router, successor, place)
        tags = "".join(map(_anchor_tag, anchors))
        return f"| {link}{tags} | {units.size(len(self._bytes_of(section)))} |"

    def _header(self, successor: Path, fields: Mapping[str, str] | None) -> str:
        """All that stands above a successor's sections."""
        mark = BOM if self._outline.text.startswith(BOM) else ""
        blocks = [] if fields is None else [self._front_matter(successor, fields)]
        blocks.append(f"Part of {self._link(self._router.name, successor, self._router)}.")
        blocks += self._link_support(successor)
        return mark + self._as_blocks(blocks)

    def _front_matter(self, successor: Path, fields: Mapping[str, str]) -> str:
        titles = units.some([section.heading.title or _UNTITLED for section in self._groups[successor]])
        values = {"name": successor.stem, "description": f"{titles} (part of {self._original_name})", **fields}
        on_one_line = {key: " ".join(value.split()) for key, value in values.items()}
        return front_matter.with_fields("", on_one_line).rstrip()

    def _link_support(self, file: Path) -> list[str]:
        """The blocks that keep a file's links working.

        They stand above the sections because, of two equal anchors or definitions, the first counts.
        """
        forwards = []
        for anchor in self.links.anchors_to_forward(file):
            link = self._link(anchor.title, file, self.links.file_of(anchor.line), anchor)
            forwards.append(_anchor_tag(anchor) + link)
        blocks = [f"Links in this file lead on to: {', '.join(forwards)}."] if forwards else []
        return blocks + self.links.definitions_to_copy(file)

    def _link(self, title: str, source: Path, target: Path, anchor: Anchor | None = None) -> str:
        label = plain_text.label(title, _LONGEST_TITLE) or _UNTITLED
        if not anchor:
            return f"[{label}]({_path_in_a_link(source, target)})"
        path = "" if source == target else _path_in_a_link(source, target)
        return f"[{label}]({path}#{plain_text.target(self.links.new_name(anchor))})"


def _path_in_a_link(source: Path, target: Path) -> str:
    return plain_text.target(relative(target, source.parent))


def _anchor_tag(anchor: Anchor) -> str:
    return f'<a id="{plain_text.attribute(anchor.name)}"></a>'
