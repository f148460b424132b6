"""Which lines of an index stay word for word when it is generated anew, and which give way to generated entries."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from retain.agents.claude import loader
from retain.base.markdown import headings
from retain.base.markdown import lines as fences
from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.index import blocks, index_only_facts, pointers
from retain.memory.index.lift import LIFTED
from retain.memory.index.parsed import Index
from retain.memory.notes import kinds

# "## Deprecated", "## Do not use". An entry would mean something else without such a heading, so its section stays.
_WARNING = re.compile(r"(?i)deprecated|obsolete|superseded|outdated|unverified|do not|don.t|no longer")
_NUMBERED = re.compile(r" ?\d{1,9}[.)]\s")
_GENERATED_HEADINGS = {f"## {heading}" for heading in kinds.HEADINGS.values()}


class SortedLines(NamedTuple):
    kept: list[str]  # they stay word for word
    replaced: list[str]  # they give way, but have words of the user's that must not be lost


class _Role(Enum):
    TEXT = auto()  # prose, code, a comment, or an entry that must stay as it is
    HEADING = auto()
    ENTRY = auto()  # it has a title or a cue
    BARE_ENTRY = auto()  # it has nothing but names
    RULE = auto()  # `---` or `|---|---|`
    NOTHING = auto()  # a blank line, a line of our own, or prose that was lifted into a note


def sort_lines(index: Index) -> SortedLines:
    kept: list[str] = []
    replaced: list[str] = []
    # The user's heading above the current line, until it is kept. It is kept only if some text under it is.
    open_heading: list[str] = []
    last_kept_number = None
    for number, line, role in _in_whole_blocks(index, list(_RoleReader(index).lines())):
        # A rule directly under kept text makes that text a heading, or the head of a table.
        underlines_kept_text = role is _Role.RULE and last_kept_number == number - 1
        # Bare names have no words to lose, but a heading above them says something about their notes.
        has_own_words = role is _Role.ENTRY or (role is _Role.BARE_ENTRY and bool(open_heading))
        if role is _Role.HEADING:
            replaced += open_heading
            open_heading = [] if line in _GENERATED_HEADINGS else [line]
        elif has_own_words:
            replaced += [*open_heading, line]
        elif role is _Role.TEXT or underlines_kept_text:
            # Without its blank line, a paragraph would run on from the text above it.
            follows_kept_text = bool(kept and kept[-1]) and not open_heading
            if line and follows_kept_text and _begins_a_paragraph(index, number):
                kept.append("")
            kept += [*open_heading, line]
            open_heading = []
            last_kept_number = number
    return SortedLines(kept, list(dict.fromkeys(replaced + open_heading)))


def _begins_a_paragraph(index: Index, number: int) -> bool:
    is_an_item = bool(pointers.bullet_of(index.lines[number - 1]).strip())
    return not is_an_item and not index.lines[number - 2].strip()


def _in_whole_blocks(index: Index, lines: list[tuple[int, str, _Role]]) -> list[tuple[int, str, _Role]]:
    """A wrapped paragraph or item stays whole, if any of it does. A label goes when all below it has gone."""
    roles = {number: role for number, _, role in lines}
    for section in blocks.sections_of(index):
        for block in section.texts:
            stays = any(roles[number] is _Role.TEXT for number in block.numbers)
            if stays and sum(1 for number in block.numbers if index.listed(number)) <= 1:
                roles |= dict.fromkeys(block.numbers, _Role.TEXT)
        for steps in _numbered_lists(section):
            if any(roles[number] is _Role.TEXT for number in steps):
                roles |= dict.fromkeys(steps, _Role.TEXT)
        staying = (block for block in section.texts if any(roles[number] is _Role.TEXT for number in block.numbers))
        needed = {label for block in staying for label in block.labels}
        for label in (block for block in section.blocks if block.kind is blocks.Kind.LABEL):
            if label in needed:
                roles |= dict.fromkeys(label.numbers, _Role.TEXT)
            elif roles[label.number] is _Role.TEXT:
                roles |= dict.fromkeys(label.numbers, _Role.ENTRY)
    return [(number, line, roles[number]) for number, line, _ in lines]


def _numbered_lists(section: blocks.Section) -> Iterator[list[int]]:
    """The numbers of the lines of each. Such a list stays whole, since its order means something."""
    for is_numbered, items in groupby(section.texts, lambda block: bool(_NUMBERED.match(block.lines[0]))):
        if is_numbered:
            yield [number for block in items for number in block.numbers]


class _RoleReader:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._fact_lines = {fact.line for fact in index_only_facts.Facts(index).only_in_index()}
        self._entries_with_facts = {index.entry_of[number] for number in self._fact_lines if number in index.entry_of}
        self._visible_lines = {line.number for line in loader.visible(index.text)}
        self._first_visible_line = min(self._visible_lines, default=None)
        self._lines_outside_code = {number for number, _ in fences.prose_lines(index.text)}
        self._lifted_note = LineEditor(index.store.files.get(LIFTED, b""))

    def lines(self) -> Iterator[tuple[int, str, _Role]]:
        is_under_warning = False
        for number, line in enumerate(map(bare_line, self._index.lines), 1):
            if headings.is_heading(line):
                is_under_warning = bool(_WARNING.search(line))
            yield number, line, self._role(number, line, is_under_warning)

    def _role(self, number: int, line: str, is_under_warning: bool) -> _Role:
        if self._is_front_matter_code_or_comment(number, line):
            return _Role.TEXT
        entry = self._index.entry_of.get(number)
        if entry:
            if is_under_warning or entry in self._entries_with_facts:
                return _Role.TEXT
            if self._leads_only_to_notes(entry):
                is_bare = number == entry and self._has_only_names(number, line)
                return _Role.BARE_ENTRY if is_bare else _Role.ENTRY
        if self._heads_a_table_of_entries(number, line):
            return _Role.ENTRY
        if headings.is_heading(line):
            is_title = headings.level(line) == 1 and number == self._first_visible_line
            return _Role.TEXT if is_title or number in self._fact_lines else _Role.HEADING
        if not line or line.startswith(index_only_facts.GENERATED_LINE) or self._lifted_note.has(line):
            return _Role.NOTHING
        return _Role.TEXT if line.strip("-=*_|: ") else _Role.RULE

    def _is_front_matter_code_or_comment(self, number: int, line: str) -> bool:
        is_edge_of_comment = number not in self._visible_lines and ("<!--" in line or "-->" in line)
        return number <= self._index.front_matter_lines or number not in self._lines_outside_code or is_edge_of_comment

    def _leads_only_to_notes(self, entry: int) -> bool:
        """No generated line can stand for a pointer that dangles, or that leads to a file which is not a note."""
        notes = self._index.store.notes
        listed = self._index.listed(entry)
        return all(pointer.notes and notes.keys() >= set(pointer.notes) for pointer in listed)

    def _has_only_names(self, number: int, line: str) -> bool:
        listed = self._index.listed(number)
        return not listed[0].title and not index_only_facts.cue_of(line, listed)

    def _heads_a_table_of_entries(self, number: int, line: str) -> bool:
        """Whether this is `| Note | When |`, with a rule under it and then an entry that gives way."""
        first_row = number + 2
        if not line.startswith("|") or first_row not in self._index.entry_of:
            return False
        line_below = self._index.lines[number]
        return not line_below.strip("-|: \r") and first_row not in self._entries_with_facts
