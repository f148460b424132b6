"""What may still be live in a note that is about to be retired."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from retain.base.markdown import lines as fences
from retain.memory.check import note_rules
from retain.memory.index import index_only_facts
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes.store import Note

TODO, QUESTION, RULE, FACT, LINK = "to-do", "question", "rule", "index fact", "linked from"

# "**Do we keep the old table?**", "Owner: TBD", "Still an open question".
_QUESTION = re.compile(r"[?？][*_\s]*$|\bTBD\b|(?i:\b(?:open question|unresolved|undecided)\b)")
# "Never deploy on a Friday", "Don't edit this by hand", and the same words in Japanese and Chinese.
_RULE = re.compile(r"(?i)\b(?:never|must not|mustn.t|do not|don.t)\b|絶対|禁止|ないこと|不要|切勿|不得")
# "## To do", "## Next steps", "## Follow-ups", "## Remaining work".
_TODO_HEADING = re.compile(r"(?i)to.?do|next steps|follow.?ups?|remaining")
# "## Open questions".
_QUESTION_HEADING = re.compile(r"(?i)question")


class OpenItem(NamedTuple):
    note: str
    kind: str
    text: str  # for `LINK`, the name of the note that has the link


def find(index: Index, names: list[str]) -> list[OpenItem]:
    """For each note in turn: its own open items, the facts that only its entry holds, and the links to it."""
    facts = _facts_by_note(index)
    linked_from = _links_by_note(index, leaving=set(names))
    found: list[OpenItem] = []
    for name in names:
        found += _in_note(index.store.notes[name])
        found += [OpenItem(name, FACT, text) for text in facts[name]]
        found += [OpenItem(name, LINK, other) for other in sorted(linked_from[name])]
    return list(dict.fromkeys(found))


def _facts_by_note(index: Index) -> defaultdict[str, list[str]]:
    facts = defaultdict(list)
    for fact in index_only_facts.Facts(index).only_in_index():
        entry_pointers = index.listed(index.entry_of.get(fact.line, 0))
        cue = index_only_facts.cue_of(index.lines[fact.line - 1], index.listed(fact.line))
        for pointer in entry_pointers:
            for name in pointer.notes:
                facts[name].append(cue or entry_pointers[0].title)
    return facts


def _links_by_note(index: Index, leaving: set[str]) -> defaultdict[str, set[str]]:
    """For each note, the notes that stay and link to it."""
    linked_from = defaultdict(set)
    for other in index.store.notes.keys() - leaving - {CATALOG}:
        for pointer in index.in_file(other):
            for name in pointer.notes:
                linked_from[name].add(other)
    return linked_from


def _in_note(note: Note) -> Iterator[OpenItem]:
    items: list[tuple[str, list[str]]] = []  # the kind of each, and its lines
    kind_of_section = None
    follows_an_item = False
    for _, line in fences.prose_lines(f"{note.description}\n{note.body}"):
        text = line.strip()
        if follows_an_item and text and line[0].isspace():
            _, item_lines = items[-1]
            item_lines.append(text)
            continue
        if line.startswith("#"):
            kind_of_section = _kind_of_section(line)
            # "## Open questions" only announces items, but "## Never force a push" is one.
            kind = None if kind_of_section else _kind_of_line(line)
            text = line.lstrip("# ").strip()
        elif text and "[x]" not in text.lower():
            kind = _kind_of_line(line) or kind_of_section
        else:
            kind = _kind_of_line(line)
        follows_an_item = kind is not None
        if kind:
            items.append((kind, [text]))
    return (OpenItem(note.name, kind, " ".join(lines)) for kind, lines in items)


def _kind_of_line(line: str) -> str | None:
    if note_rules.TODO.match(line):
        return TODO
    if _QUESTION.search(line):
        return QUESTION
    if _RULE.search(line):
        return RULE
    return None


def _kind_of_section(heading: str) -> str | None:
    """Under such a heading, every line that is not ticked off is an open item."""
    if _TODO_HEADING.search(heading):
        return TODO
    if _QUESTION_HEADING.search(heading):
        return QUESTION
    return None
