"""Index text that no note holds.

This goes by words, not meaning. A cue may be a rewording of its note, so in doubt a cue is not reported.
"""

import re
from typing import NamedTuple

from retain.base import words
from retain.memory.index import pointers
from retain.memory.index.note_texts import MOST_WORDS, HeldText, is_negated
from retain.memory.index.parsed import Index
from retain.memory.index.pointers import Pointer

GENERATED_LINE = "Not every note is listed here."  # How the preface of a tiered index begins.

# "when deploying" or "read before a release": words that say when to open a note.
TRIGGER = re.compile(
    r"\b(?:when(?:ever)?|before|after|if|while|during|read|open|consult|check)\b|とき|場合|前に|时", re.IGNORECASE
)
# Where a cue goes on to something else: at "; ", ". " or " — ", or before "also", "NB" or "note:".
_CLAUSE_BREAK = re.compile(r";|[.!]\s|\s[—–]\s|\b(?=(?:also|NB|note:)\b)|。", re.IGNORECASE)
# "Keep this file short".
_ABOUT_ITSELF = re.compile(
    r"\b(?:this (?:file|index|list)|the index|memory (?:index|files?)|MEMORY\.md)\b", re.IGNORECASE
)
# "One line per note" or "Last updated in May": what the lines above the first entry say of the index.
_HEADER_TALK = re.compile(
    r"\b(?:index|one line|per (?:note|line|entry)|pointers?|entries|\d++ lines"
    r"|last updated|notes? (?:below|are|live))\b",
    re.IGNORECASE,
)
# "[Spec](../docs/spec.md)" or "design.md: the design": the entry of one of the project's own documents.
_DOCUMENT_ENTRY = re.compile(r"\[[^\]]++\]\(|`?[\w.~/-]+\.md[`*]*+\s*+(?:$|[-:—–(])")
# "- " or "  * ".
_LIST_ITEM = re.compile(r"\s*+[-*+]\s")
# "**Customers**".
_ALL_BOLD = re.compile(r"\*\*[^*]++\*\*")
# "|---|:--:|" under a table's head, or "===" under a heading.
_UNDERLINE = re.compile(r"(?=.*[-=]{3})[\s:|=-]++")

# The " has" of "[Rules](rules.md) has all 20 pages".
_RUNS_ON = re.compile(r"[*_]*+,? +[^\W\d_]")

_LONGEST_LABEL = 11  # A heading or a label of more words is a sentence.
# The next limits count uncommon words, of which "Dana alone approves Friday rollbacks" has five.
_SHORTEST_WITH_A_TERM = 2  # "Port 6543" is a fact.
_SHORTEST_SENTENCE = 3  # "Never deploy Friday releases" is one, and "Misc things" is none.
_NEW_WORDS_IN_A_SUMMARY = 8  # A cue's first clause, or its trigger, rewords the note, so it may have many new words.
_NEW_WORDS_IN_AN_ADDITION = 4  # A further clause needs fewer to be a fact.


class Fact(NamedTuple):
    line: int
    text: str


def cue_of(line: str, found: list[Pointer]) -> str:
    """A line's own words: all but its bullet and the pointers that stand as entries. A sentence stays whole."""
    listed = [pointer for pointer in found if pointer.listed]
    if len(listed) == 1 and is_a_sentence(line, listed[0]):
        return in_words(line, listed)
    return _without(line, listed)


def is_a_sentence(line: str, pointer: Pointer) -> bool:
    """Whether words run into the pointer, or on from it, as in `See [Rules](rules.md) for all 20 pages`."""
    before, after = line[len(pointers.bullet_of(line)) : pointer.start], line[pointer.end :]
    return any(map(str.isalnum, before)) or _RUNS_ON.match(after) is not None


def in_words(line: str, found: list[Pointer]) -> str:
    """The line with each pointer's title, or else its name, in the pointer's place."""
    parts, position = [], len(pointers.bullet_of(line))
    for pointer in found:
        parts += [line[position : pointer.start], pointer.title or pointer.target.removesuffix(".md")]
        position = pointer.end
    return ("".join(parts) + line[position:]).strip("| \r")


def _without(line: str, found: list[Pointer]) -> str:
    parts, position = [], len(pointers.bullet_of(line))
    for pointer in found:
        parts.append(line[position : pointer.start])
        position = pointer.end
    parts.append(line[position:])
    return " ".join(parts).strip().lstrip("*_|:-–—→·, ").strip("| \r")


class Facts:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._notes = {**index.store.retired, **index.store.notes}
        self._all_notes = HeldText(self._notes.values())
        self._first_entry = min(index.entry_of, default=len(index.lines))

    def only_in_index(self) -> list[Fact]:
        index, found = self._index, []
        own_notes = HeldText([])  # Those of the entry that the line belongs to.
        for number, line in enumerate(index.lines, 1):
            if listed := index.listed(number):
                own_notes = self._notes_of(listed)
            if number <= index.front_matter_lines or not self._is_fact(number, line, own_notes):
                continue
            if not self._all_notes.quotes(line.strip("\ufeff \t\r")):
                found.append(Fact(number, line.strip()))
        return found

    def _notes_of(self, listed: list[Pointer]) -> HeldText:
        names = dict.fromkeys(name for pointer in listed for name in pointer.notes)
        return HeldText(self._notes[name] for name in names if name in self._notes)

    def _is_fact(self, number: int, line: str, own_notes: HeldText) -> bool:
        index = self._index
        text = _without(line, index.by_line.get(number, []))
        if text.startswith(GENERATED_LINE):
            return False
        if listed := index.listed(number):
            return self._cue_has_a_fact(text, listed, own_notes)
        is_under_an_entry = number in index.entry_of
        if is_under_an_entry:
            is_in_own_note = any(text in note.text for note in own_notes.notes)
            return not is_in_own_note and self._prose_has_a_fact(text, line, next_line="")
        is_header = number < self._first_entry and not _LIST_ITEM.match(line)
        if is_header and _HEADER_TALK.search(text):
            return False
        next_line = index.lines[number] if number < len(index.lines) else ""
        return self._prose_has_a_fact(text, line, next_line)

    def _cue_has_a_fact(self, cue: str, listed: list[Pointer], own_notes: HeldText) -> bool:
        if not own_notes.notes:  # A dangling pointer is a finding of its own.
            return False
        titles = [pointer.title for pointer in listed]
        for term in own_notes.missing_terms(" ".join([cue, *titles])):
            # A bare number means something only in its own note. An identifier may be held by any.
            if term.isdigit() or not self._all_notes.quotes(term):
                return True
        if len(listed) > 1:  # There is no telling which clause is about which note.
            return False
        first, *further = _CLAUSE_BREAK.split(cue)
        if self._is_new(first, own_notes, _NEW_WORDS_IN_A_SUMMARY):
            return True
        for clause in further:
            fewest = _NEW_WORDS_IN_A_SUMMARY if TRIGGER.match(clause.strip()) else _NEW_WORDS_IN_AN_ADDITION
            if self._is_new(clause, own_notes, fewest):
                return True
        return False

    def _is_new(self, clause: str, own_notes: HeldText, fewest_new_words: int) -> bool:
        """Whether most words of a clause are not in its entry's note, and no other note says it either."""
        gist = words.gist(clause)
        if len(gist) < fewest_new_words:
            return False
        new_words = len(gist - own_notes.gist)
        is_mostly_new = new_words >= fewest_new_words and new_words >= MOST_WORDS * len(gist)
        return is_mostly_new and not self._all_notes.one_note_says(gist)

    def _prose_has_a_fact(self, text: str, line: str, next_line: str) -> bool:
        if _is_label(text, line, next_line) or text.startswith("<!--"):
            return False
        if _ABOUT_ITSELF.search(text) or _DOCUMENT_ENTRY.match(text):
            return False
        gist = words.gist(text)
        if len(gist) >= _SHORTEST_WITH_A_TERM and self._all_notes.missing_terms(text):
            return True
        return len(gist) >= _SHORTEST_SENTENCE and not self._all_notes.one_note_says(gist, negated=is_negated(text))


def _is_label(text: str, line: str, next_line: str) -> bool:
    """A heading, a table's head, or a short line such as "Customers:" or "**Customers**"."""
    if len(text.split()) > _LONGEST_LABEL:
        return False
    if text.startswith("#") or text.rstrip("*").endswith(":"):
        return True
    return bool(_ALL_BOLD.fullmatch(line.strip()) or _UNDERLINE.fullmatch(next_line))
