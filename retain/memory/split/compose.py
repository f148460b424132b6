"""The router and the successors. Sections are never edited: what keeps their links working is written above them."""

import html
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from retain.system import units
from retain.text.markdown import front_matter
from retain.text.markdown.outline import BOM, Anchor, Outline, Section, numbered

_ABSOLUTE = re.compile(r"[A-Za-z][\w+.-]*:|[/#~$]|$")
_CONTAINER = re.compile(r"^(?:[ \t>]|[-*+][ \t]|\d+[.)][ \t])*")
_LONGEST_TITLE = 120


class Piece(NamedTuple):
    """Where some of the original's bytes are to be found."""

    file: Path
    start: int
    end: int


class Layout(NamedTuple):
    files: dict[Path, bytes]  # the router last
    pieces: list[Piece]  # in the original's order
    table: str  # all that the router gains

    def rejoined(self, found: Mapping[Path, bytes | None]) -> bytes:
        return b"".join((found[file] or b"")[start:end] for file, start, end in self.pieces)


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _label(title: str) -> str:
    text = " ".join(title.split())[:_LONGEST_TITLE]
    return re.sub(r"[\\\[\]|<`*]|\b_|_\b", r"\\\g<0>", text) or "Untitled"


def _mark(name: str) -> str:
    return f'<a id="{html.escape(" ".join(name.splitlines())).replace("|", "&#124;")}"></a>'


def _escaped(text: str) -> str:
    return re.sub(r"[\s()<>%#:\\\[\]|&`]", lambda match: quote(match[0], safe=""), text)


class Composer:
    def __init__(self, outline: Outline, router: Path, sections: list[Section], groups: dict[Path, list[Section]]):
        self._outline, self._router, self._sections, self._groups = outline, router, sections, groups
        self._homes = [router] * len(outline.lines)  # by line
        self._lines: dict[Path, list[int]] = {file: [] for file in (*groups, router)}
        self._anchors: dict[Path, list[Anchor]] = {file: [] for file in self._lines}
        for file, group in groups.items():
            for start, end, _ in group:
                self._homes[start:end] = [file] * (end - start)
        for line, file in enumerate(self._homes):
            self._lines[file].append(line)
        for anchor in outline.anchors:
            self._anchors[self._homes[anchor.line]].append(anchor)
        self._by_name = {anchor.name.lower(): anchor for anchor in reversed(outline.anchors)}
        # Equal headings are numbered afresh in each file.
        self._renamed: dict[Anchor, str] = {}
        for anchors in self._anchors.values():
            headed = [anchor for anchor in anchors if anchor.slug]
            self._renamed.update(zip(headed, numbered(anchor.slug for anchor in headed), strict=True))

    def broken_links(self) -> list[str]:
        """Relative links that would lead elsewhere from their successor's folder."""
        broken: dict[str, None] = {}
        for file in self._groups:
            for target in map(unquote, self._needs(file)[0]):
                before, after = (posixpath.normpath(f"{f.parent.as_posix()}/{target}") for f in (self._router, file))
                if before != after and not _ABSOLUTE.match(target):
                    broken[target] = None
        return list(broken)

    def layout(self, remarks: Sequence[str] = (), fields: Mapping[str, str] | None = None) -> Layout:
        """`remarks` go below the router's table. With `fields`, each successor is a note that has them."""
        outline = self._outline
        preamble = outline.head + outline.between(0, self._sections[0].start)
        table = self._blocks([*self._table(), *remarks, *self._bridges(self._router)])
        files = {
            file: bytearray((BOM * outline.text.startswith(BOM) + self._header(file, fields)).encode())
            for file in self._groups
        }
        files[self._router] = bytearray(preamble.encode())
        self._end_block(files[self._router])
        files[self._router] += table.encode()
        pieces = [Piece(self._router, 0, len(preamble.encode()))]
        for start, end, _ in self._sections:
            file, data = self._homes[start], outline.between(start, end).encode()
            self._end_block(files[file])
            pieces.append(Piece(file, len(files[file]), len(files[file]) + len(data)))
            files[file] += data
        return Layout({file: bytes(data) for file, data in files.items()}, pieces, table)

    def _end_block(self, data: bytearray) -> None:
        """Without a blank line, what follows could run on in the last paragraph."""
        while data not in (b"", BOM.encode()) and not data.endswith((b"\n\n", b"\n\r\n")):
            data += self._outline.newline.encode()

    def _blocks(self, blocks: list[str]) -> str:
        return re.sub(r"\r?\n", self._outline.newline, "".join(f"{block}\n\n" for block in blocks))

    def _link(self, title: str, source: Path, target: Path, anchor: Anchor | None = None) -> str:
        path = "" if anchor and source == target else _escaped(relative(target, source.parent))
        fragment = f"#{_escaped(self._renamed.get(anchor, anchor.name))}" if anchor else ""
        return f"[{_label(title)}]({path}{fragment})"

    def _table(self) -> list[str]:
        rows = ["| Section | Size |", "|---|--:|"]
        for start, end, heading in self._sections:
            if (file := self._homes[start]) != self._router:
                anchors = [anchor for anchor in self._anchors[file] if start <= anchor.line < end]
                own = next((a for a in anchors if a.line == heading.line and len(self._groups[file]) > 1), None)
                link = self._link(heading.title, self._router, file, own)
                marks = "".join(_mark(anchor.name) for anchor in anchors)
                rows.append(f"| {link}{marks} | {units.size(len(self._outline.between(start, end).encode()))} |")
        return ["These sections are in files of their own. Read those that the task calls for.", "\n".join(rows)]

    def _header(self, file: Path, fields: Mapping[str, str] | None) -> str:
        blocks = [f"Part of {self._link(self._router.name, file, self._router)}.", *self._bridges(file)]
        if fields is not None:
            titles = units.some([section.heading.title or "Untitled" for section in self._groups[file]])
            name = front_matter.fields(self._outline.text).get("name") or self._router.stem
            values = {"name": file.stem, "description": f"{titles} (part of {name})", **fields}
            blocks.insert(0, "\n".join(["---", *(f"{key}: {_yaml(value)}" for key, value in values.items()), "---"]))
        return self._blocks(blocks)

    def _needs(self, file: Path) -> tuple[list[str], list[str]]:
        """The targets of a file's links, and the definitions that it must borrow."""
        outline, lines = self._outline, list(self._lines[file])
        targets, borrowed = [], {}
        for line in lines:  # it grows, since a footnote may have links too
            targets += outline.targets.get(line, [])
            for found in filter(None, map(outline.definitions.get, outline.labels.get(line, []))):
                if self._homes[found.start] != file and found not in borrowed:
                    borrowed[found] = _CONTAINER.sub("", outline.between(*found)).rstrip()
                    lines += range(*found)
        return targets, list(borrowed.values())

    def _bridges(self, file: Path) -> list[str]:
        """These stand above the sections because, of two equal anchors or definitions, the first counts."""
        targets, definitions = self._needs(file)
        named = (self._by_name.get(unquote(target[1:]).lower()) for target in targets if target.startswith("#"))
        # The table has the anchors that left the router. Links from outside may name any that stayed.
        anchors = self._anchors[file] if file == self._router else dict.fromkeys(filter(None, named))
        forwards = [
            f"{_mark(anchor.name)}{self._link(anchor.title, file, self._homes[anchor.line], anchor)}"
            for anchor in anchors
            if self._homes[anchor.line] != file or self._renamed.get(anchor, anchor.name) != anchor.name
        ]
        return ([f"Links in this file lead on to: {', '.join(forwards)}."] if forwards else []) + definitions


def _yaml(value: str) -> str:
    text = " ".join(value.split())
    return text if re.fullmatch(r"\w[\w .-]*", text) else "'" + text.replace("'", "''") + "'"
