"""What may still be live in a note that is about to be retired."""

import re
from typing import NamedTuple

from retain.memory.check import note_rules
from retain.memory.index import index_only_facts, pointers
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes.store import Note

TODO, QUESTION, RULE, FACT, LINK = "to-do", "question", "rule", "index fact", "linked from"
_PATTERNS = {
    TODO: note_rules.TODO.match,
    QUESTION: re.compile(r"[?？][*_\s]*$|\bTBD\b|(?i:\b(?:open question|unresolved|undecided)\b)").search,
    RULE: re.compile(r"(?i)\b(?:never|must not|mustn.t|do not|don.t)\b|絶対|禁止|ないこと|不要|切勿|不得").search,
}
_SECTIONS = {TODO: re.compile(r"(?i)to.?do|next steps|follow.?ups?|remaining"), QUESTION: re.compile(r"(?i)question")}


class OpenItem(NamedTuple):
    note: str
    kind: str
    text: str


def find(listing: Index, names: list[str]) -> list[OpenItem]:
    store, found = listing.store, []
    only_in_index = index_only_facts.Facts(listing).only_in_index()
    for name in names:
        found += _in_note(store.notes[name])
        for fact in only_in_index:
            listed = listing.listed(listing.entry_of.get(fact.line, 0))
            if any(name in pointer.notes for pointer in listed):
                hook = index_only_facts.hook_of(listing.lines[fact.line - 1], listing.listed(fact.line))
                found.append(OpenItem(name, FACT, hook or listed[0].title))
    for other in store.notes.keys() - {*names, CATALOG}:
        found += [OpenItem(name, LINK, other) for p in listing.in_file(other) for name in p.notes if name in names]
    return sorted(
        dict.fromkeys(found), key=lambda remain: (names.index(remain.note), (remain.kind == LINK and remain.text) or "")
    )


def _in_note(note: Note) -> list[OpenItem]:
    found: list[OpenItem] = []
    section, continues = None, False
    for _, line in pointers.prose_lines(f"{note.description}\n{note.body}"):
        kind = next((kind for kind, test in _PATTERNS.items() if test(line)), None)
        if line.startswith("#"):
            section = next((kind for kind, sign in _SECTIONS.items() if sign.search(line)), None)
            kind, line = None if section else kind, line.lstrip("# ")
        elif continues and line[:1].isspace() and line.strip():
            found[-1] = found[-1]._replace(text=f"{found[-1].text} {line.strip()}")
            continue
        elif line.strip() and "[x]" not in line.lower():
            kind = kind or section
        if continues := kind is not None:
            found.append(OpenItem(note.name, kind or "", line.strip()))
    return found
