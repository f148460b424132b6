"""Where each anchor ends up after a split, and what the links of each file need from the other files."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from retain.base import fs
from retain.base.errors import RetainError
from retain.base.markdown import anchors
from retain.base.markdown.anchors import Anchor
from retain.base.markdown.outline import Definition, Outline
from retain.base.printable import printable
from retain.memory.split.sections import Section

# A target that means the same from any folder: "https://example.org", "/etc/hosts", "#deploy", "~/a", "$DIR/a" or "".
_ABSOLUTE = re.compile(r"[A-Za-z][\w+.-]*+:|[/#~$]|$")
# The "> - " of a definition that stands in a quotation or a list.
_CONTAINER_MARKS = re.compile(r"^(?:[ \t>]|[-*+][ \t]|\d++[.)][ \t])*+")
# In characters, for all files together. 1,000 successors that each use a footnote of 17 kB would pass it.
_MOST_COPIED = 16 * fs.MIB


class _Needs(NamedTuple):
    """What the links of one file need."""

    targets: list[str]
    definitions: list[str]  # The text of those that it uses and that another file gets.


class CrossLinks:
    def __init__(
        self, outline: Outline, router: Path, sections: list[Section], groups: dict[Path, list[Section]]
    ) -> None:
        self._outline = outline
        self._router = router
        successor_of = {section: file for file, group in groups.items() for section in group}
        # The original in parts, of which the first is the preamble.
        self._part_starts = [0, *(section.start for section in sections)]
        self._part_files = [router, *(successor_of.get(section, router) for section in sections)]

        # Of two anchors with one name, the first counts.
        self._anchor_named = {anchor.name.lower(): anchor for anchor in reversed(outline.anchors)}
        self._anchors_of: dict[Path, list[Anchor]] = defaultdict(list)
        for anchor in outline.anchors:
            self._anchors_of[self.file_of(anchor.line)].append(anchor)
        self._new_names = self._number_headings_in_each_file()

        self._lines_with_links = sorted(outline.targets.keys() | outline.labels.keys())
        lines_of = defaultdict(list)
        for line in self._lines_with_links:
            lines_of[self.file_of(line)].append(line)
        self._characters_copied = 0
        self._needs = {file: self._find_needs(file, lines_of[file]) for file in (*groups, router)}

    def file_of(self, line: int) -> Path:
        """The file that gets this line of the original."""
        return self._part_files[bisect_right(self._part_starts, line) - 1]

    def anchors_in(self, section: Section) -> list[Anchor]:
        all_anchors = self._outline.anchors
        first = bisect_left(all_anchors, section.start, key=lambda anchor: anchor.line)
        end = bisect_left(all_anchors, section.end, key=lambda anchor: anchor.line)
        return all_anchors[first:end]

    def new_name(self, anchor: Anchor) -> str:
        """The second "Use" of the original is `#use-1`. If it is the first in its successor, it is `#use` there."""
        return self._new_names.get(anchor, anchor.name)

    def anchors_to_forward(self, file: Path) -> list[Anchor]:
        """The anchors that a link may look for in this file, and that have moved out of it or have a new name."""
        # Another document may link to any anchor of the router. Those that moved out of it are in its table.
        sought = self._anchors_of[file] if file == self._router else self._anchors_linked_from(file)
        return [anchor for anchor in sought if not self._is_as_it_was(anchor, file)]

    def definitions_to_copy(self, file: Path) -> list[str]:
        return self._needs[file].definitions

    def broken(self) -> list[str]:
        """The relative targets that would lead elsewhere from their successor's folder."""
        broken = []
        for file, needs in self._needs.items():
            if file.parent == self._router.parent:
                continue
            for target in map(unquote, needs.targets):
                if not _ABSOLUTE.match(target) and _followed(target, file) != _followed(target, self._router):
                    broken.append(target)
        return list(dict.fromkeys(broken))

    def _number_headings_in_each_file(self) -> dict[Anchor, str]:
        new_names: dict[Anchor, str] = {}
        for anchors_of_file in self._anchors_of.values():
            of_headings = [anchor for anchor in anchors_of_file if anchor.slug]
            names = anchors.numbered(anchor.slug for anchor in of_headings)
            new_names.update(zip(of_headings, names, strict=True))
        return new_names

    def _is_as_it_was(self, anchor: Anchor, file: Path) -> bool:
        return self.file_of(anchor.line) == file and self.new_name(anchor) == anchor.name

    def _anchors_linked_from(self, file: Path) -> list[Anchor]:
        fragments = [target.removeprefix("#") for target in self._needs[file].targets if target.startswith("#")]
        names = dict.fromkeys(unquote(fragment).lower() for fragment in fragments)
        return [self._anchor_named[name] for name in names if name in self._anchor_named]

    def _find_needs(self, file: Path, lines: list[int]) -> _Needs:
        outline = self._outline
        targets: list[str] = []
        copies: dict[Definition, str] = {}
        waiting = deque(lines)
        while waiting:
            line = waiting.popleft()
            targets += outline.targets.get(line, [])
            for label in outline.labels.get(line, []):
                definition = outline.definitions.get(label)
                if definition and definition not in copies and self.file_of(definition.start) != file:
                    copies[definition] = self._copy(definition)
                    waiting += self._lines_with_links_in(definition)  # A footnote may have links of its own.
        return _Needs(targets, list(copies.values()))

    def _lines_with_links_in(self, definition: Definition) -> list[int]:
        lines = self._lines_with_links
        return lines[bisect_left(lines, definition.start) : bisect_left(lines, definition.end)]

    def _copy(self, definition: Definition) -> str:
        text = self._outline.between(definition.start, definition.end)
        self._characters_copied += len(text)
        if self._characters_copied > _MOST_COPIED:
            raise RetainError(
                f"The successors of {printable(self._router)} would need over {_MOST_COPIED // fs.MIB} MiB of copies "
                "of its footnotes. Put a blank line between footnotes, or use a smaller --level, or --groups."
            )
        return _CONTAINER_MARKS.sub("", text).rstrip()


def _followed(target: str, file: Path) -> str:
    """Where a relative link in this file leads."""
    return posixpath.normpath(f"{file.parent.as_posix()}/{target}")
