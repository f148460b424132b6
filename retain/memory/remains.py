"""What may still be live in a note that is about to be retired."""

import re
from typing import NamedTuple

from retain.memory import facts, note_rules, pointers
from retain.memory.listing import CATALOG, Listing

TODO, QUESTION, RULE, FACT, LINK = "to-do", "question", "rule", "index fact", "linked from"
_PATTERNS = {
    TODO: note_rules.TODO.match,
    QUESTION: re.compile(r"[?？][*_\s]*$|\bTBD\b|(?i:\b(?:open question|unresolved|undecided)\b)").search,
    RULE: re.compile(r"\b(?:never|must not|mustn't|do not|don't)\b", re.IGNORECASE).search,
}


class Remain(NamedTuple):
    note: str
    kind: str
    text: str


def find(listing: Listing, names: list[str]) -> list[Remain]:
    store, found = listing.store, []
    only_in_index = facts.Facts(listing).only_in_index()
    for name in names:
        note, under_questions = store.notes[name], False
        for _, line in pointers.prose_lines(f"{note.description}\n{note.body}"):
            if line.startswith("#"):
                under_questions = "question" in line.lower()
            elif kind := next((kind for kind, test in _PATTERNS.items() if test(line)), under_questions and QUESTION):
                found += [Remain(name, kind, line.strip())] * bool(line.strip())
        for fact in only_in_index:
            listed = [pointer for pointer in listing.by_line.get(fact.line, []) if pointer.listed]
            if any(name in pointer.notes for pointer in listed):
                found.append(Remain(name, FACT, facts.hook_of(listing.lines[fact.line - 1], listed) or listed[0].title))
    for other in store.notes.keys() - {*names, CATALOG}:
        found += [Remain(name, LINK, other) for p in listing.in_file(other) for name in p.notes if name in names]
    return sorted(
        dict.fromkeys(found), key=lambda remain: (names.index(remain.note), (remain.kind == LINK and remain.text) or "")
    )
