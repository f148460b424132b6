"""Findings about how notes and cues are written. These rules hold only where the user turns them on."""

import re
from collections.abc import Iterator

from retain.base.markdown import front_matter, headings, lines, links
from retain.memory.check.note_rules import TODO
from retain.memory.check.rules import Finding
from retain.memory.index.index_only_facts import TRIGGER, cue_of
from retain.memory.index.parsed import Index
from retain.memory.notes.store import INDEX, Note

# Each part that a note should have, as in "**Why:** it broke" or "## How to apply".
_EXPLANATIONS = {
    label: re.compile(rf"\b{label}[*_]*+:|^#++ *+{label}\b", re.IGNORECASE | re.MULTILINE)
    for label in ("Why", "How to apply")
}
# "12 notes", "Total: 40" or "## Feedback (7)".
_COUNT = re.compile(
    r"\b\d[\d,]{0,20}+\s++(?:notes|entries|memories|files|items|pointers)\b|\btotal\b\W{0,3}\d|^#.*\(\d++\)",
    re.IGNORECASE,
)
# "## Superseded" or "# Deprecated steps".
_SUPERSEDED = re.compile(r"supersede|obsolete|deprecated", re.IGNORECASE)
# The start of "<!-- secret -->", but not of the empty "<!-- -->".
_COMMENT_WITH_TEXT = re.compile(r"<!--(?!\s*+-->)")
_HUGE_LINE = 2000  # In characters.


def in_index(index: Index) -> Iterator[Finding]:
    for number, line in enumerate(index.lines, 1):
        listed = [pointer for pointer in index.listed(number) if pointer.notes]
        cue = cue_of(line, listed)
        if listed and not TRIGGER.search(cue):
            yield Finding("missing-trigger", listed[0].notes[0], line=number)
        if count := _COUNT.search(cue):
            yield Finding("index-count", INDEX, count[0], number)
    yield from _in_text(INDEX, index.text)


def in_notes(index: Index, names: list[str], required_fields: tuple[str, ...]) -> Iterator[Finding]:
    for name in names:
        if note := index.store.notes.get(name):
            lacking = list(_lacking_parts(note, required_fields))
            if lacking and not index.is_catalog(name):
                yield from lacking
            yield from _in_text(name, note.text)


def _lacking_parts(note: Note, required_fields: tuple[str, ...]) -> Iterator[Finding]:
    if fields := [field for field in required_fields if not note.fields.get(front_matter.field_name(field))]:
        yield Finding("required-field", note.name, ", ".join(fields))
    if labels := [label for label, pattern in _EXPLANATIONS.items() if not pattern.search(note.body)]:
        yield Finding("missing-why", note.name, ", ".join(labels))


def _in_text(name: str, text: str) -> Iterator[Finding]:
    superseded_level = 0  # While the lines are under a heading that says "superseded", the level of that heading.
    for number, line in lines.prose_lines(text):
        if level := headings.level(line):
            is_inside_superseded = superseded_level and level > superseded_level
            if not is_inside_superseded:
                superseded_level = level if _SUPERSEDED.search(line) else 0
        elif TODO.match(line):
            remark = " (under a superseded heading)" if superseded_level else ""
            yield Finding("open-todo", name, line.strip() + remark, number)
        if "<!--" in line and (comment := _COMMENT_WITH_TEXT.search(links.without_code(line))):
            yield Finding("hidden-comment", name, line[comment.start() :], number)
        if len(line) > _HUGE_LINE:
            yield Finding("huge-line", name, f"{len(line):,} characters", number)
