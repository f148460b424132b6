"""Which notes a store's index lists, which are listed elsewhere, and which nothing points to."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property

from retain.memory.index import pointers
from retain.memory.index.pointers import STEM, Pointer
from retain.memory.notes.resolve import Names
from retain.memory.notes.store import GENERATED, Store, decode
from retain.text.markdown import front_matter

CATALOG = f"{GENERATED}CATALOG.md"
_OF_THE_PROJECT = re.compile(r"\b(?:docs?|documents?|documentation|repo|repository|files)\b", re.IGNORECASE)
_CATALOG_NAME = re.compile(r"(.*[-_ ])?(index|catalog|catalogue|toc|readme)\.md|(index|catalog|memory)[-_ .].*", re.I)


class Index:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.names = Names(store)
        self.text = decode(store.index)
        self._in_file: dict[str, list[Pointer]] = {}

    @cached_property
    def lines(self) -> list[str]:
        """As in the file: each still has its CR."""
        return self.text.split("\n")

    @cached_property
    def front_matter_lines(self) -> int:
        return self.text.count("\n", 0, span[1]) + 1 if (span := front_matter.span(self.text)) else 0

    @cached_property
    def pointers(self) -> list[Pointer]:
        found = pointers.in_text(self.text, self.names)
        if sum(p.style == STEM and p.listed and bool(p.notes) for p in found) * 2 > len(found):
            found = sorted({*found, *self._lone_stems({pointer.line for pointer in found})})
        return [p for p in found if self.store.index_name not in p.notes and not self._is_document(p)]

    def _is_document(self, pointer: Pointer) -> bool:
        """A bare file name that fits no note, where its line or its heading speaks of the project's own files."""
        if pointer.notes or pointer.style != pointers.FILE or "/" in pointer.target:
            return False
        above = (
            line for line in reversed(self.lines[max(0, pointer.line - 50) : pointer.line]) if line.startswith("#")
        )
        around = f"{self.lines[pointer.line - 1][pointer.end :]} {next(above, '')}"
        return bool(_OF_THE_PROJECT.search(around)) and not self.names.likely(pointer.target)

    def _lone_stems(self, taken: set[int]) -> list[Pointer]:
        """In an index of bare stems, a stem that leads a list item is an entry even if its note is gone."""
        entry = re.compile(r"\s*[-*+]\s+[`*]*([a-z0-9]+(?:[-_][a-z0-9]+)+)[`*]*(?:\s*$|\s+[-–—]\s|:\s)")
        matches = (
            (number, entry.match(line)) for number, line in pointers.prose_lines(self.text) if number not in taken
        )
        return [Pointer(number, *match.span(1), STEM, match[1], (), True) for number, match in matches if match]

    @cached_property
    def by_line(self) -> dict[int, list[Pointer]]:
        lines = defaultdict(list)
        for pointer in self.pointers:
            lines[pointer.line].append(pointer)
        return dict(lines)

    @cached_property
    def indexed(self) -> set[str]:
        return {note for pointer in self.pointers for note in pointer.notes}

    def listed(self, number: int) -> list[Pointer]:
        return [pointer for pointer in self.by_line.get(number, []) if pointer.listed]

    def under(self, number: int) -> range:
        """The indented lines that belong to an entry, and travel with it."""
        depth, end = _indent(self.lines[number - 1]), number + 1
        while (
            end <= len(self.lines)
            and self.lines[end - 1].strip()
            and _indent(self.lines[end - 1]) > depth
            and not self.listed(end)
        ):
            end += 1
        return range(number + 1, end)

    @cached_property
    def entry_of(self) -> dict[int, int]:
        """For an entry's line, and for each line under it, the number of the entry's line."""
        entries = [number for number in self.by_line if self.listed(number)]
        return {line: number for number in entries for line in (number, *self.under(number))}

    @cached_property
    def standing(self) -> set[str]:
        """The notes that have an entry, and not only a mention."""
        return {note for pointer in self.pointers if pointer.listed for note in pointer.notes}

    @cached_property
    def in_catalog(self) -> set[str]:
        found = self.in_file(CATALOG) if CATALOG in self.store.files else []
        return {note for pointer in found for note in pointer.notes}

    def in_file(self, name: str) -> list[Pointer]:
        """Lines count from the end of the front matter."""
        if name not in self._in_file:
            body = front_matter.body(decode(self.store.files[name]))
            self._in_file[name] = pointers.in_text(body, self.names, posixpath.dirname(name))
        return self._in_file[name]

    @cached_property
    def catalogs(self) -> set[str]:
        """Second indexes: files that are mostly entries, or are named as an index and have some."""
        return {name for name in [*self.store.notes, CATALOG] if name in self.store.files and self._is_catalog(name)}

    def _is_catalog(self, name: str) -> bool:
        entries = {pointer.line for pointer in self.in_file(name) if pointer.listed and pointer.notes}
        if not entries or _CATALOG_NAME.fullmatch(posixpath.basename(name)):
            return bool(entries)
        lines = dict(pointers.prose_lines(self.store.notes[name].body))
        leading = {p.line for p in self.in_file(name) if p.line in entries and _leads(lines[p.line], p)}
        filled = sum(bool(line.strip()) and not line.startswith("#") for line in lines.values())
        # Two notes that only link to each other are both lost, so a short list needs a pointer of its own.
        return 3 * len(leading) >= 2 * filled and (len(leading) >= 3 or name in self.indexed)

    @cached_property
    def catalogued(self) -> set[str]:
        return {note for name in self.catalogs for p in self.in_file(name) for note in p.notes if note != name}

    @cached_property
    def unreferenced(self) -> list[str]:
        """No way leads to these from the index or a catalog."""
        left = {
            name for name, note in self.store.notes.items() if name not in self.indexed and note.indexing != "never"
        }
        if not left:
            return []
        reached = self.indexed | self.catalogs
        pending = [name for name in reached if name in self.store.notes or name == CATALOG]
        while pending:
            for note in {note for pointer in self.in_file(pending.pop()) for note in pointer.notes} - reached:
                reached.add(note)
                pending += [note] if note in self.store.notes else []
        return sorted(left - reached)

    @property
    def elsewhere(self) -> list[str]:
        orphans = set(self.unreferenced)
        return [
            n
            for n, note in self.store.notes.items()
            if n not in self.indexed and n not in orphans and note.indexing != "never"
        ]

    @property
    def dangling(self) -> list[Pointer]:
        return [pointer for pointer in self.pointers if not pointer.notes]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _leads(line: str, pointer: Pointer) -> bool:
    before = line[: pointer.start]
    return not pointers.BULLET.sub("", before, count=1).strip("*_|` ") or (pointer.style == STEM and pointer.listed)
