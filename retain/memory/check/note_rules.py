"""Findings about notes. None is about a note's age or length."""

import re
from collections.abc import Iterator
from datetime import date

from retain.memory.check import review_dates
from retain.memory.check.rules import Finding, RuleSelection
from retain.memory.index.parsed import Index
from retain.memory.notes.store import INDEX, Note, Store, is_conflict_copy

# "- [ ] call Bo", "TODO: call Bo" or "FIXME(bo) the gain".
TODO = re.compile(r"\s*+(?:[-*+]|\d++[.)])\s++\[ \]\s++\S|.*\b(?:TODO|FIXME)\b(?:\([^)]{0,100}+\))?:?\s++\S")

MOST_GUESSES = 3  # "Did you mean a.md or b.md or c.md?" still helps, and a longer list does not.
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# In UTF-16 with no mark, every other byte of English is 0. One stray NUL does no harm.
_BYTES_SAMPLED = 100
_MOST_NULS = 10


def saving_fault(data: bytes) -> str | None:
    """Why the client cannot read a file as it is saved, if it cannot."""
    if data.startswith(_UTF16_MARKS) or data.count(b"\0", 0, _BYTES_SAMPLED) > _MOST_NULS:
        return "It is saved as UTF-16, or is not text. Save it as UTF-8."
    if b"\n" not in data and b"\r" in data.strip():
        return "Its lines end in a bare CR, which the client takes for one long line. Save it with LF or CRLF."
    return None


def in_notes(index: Index, names: list[str], selection: RuleSelection, today: date) -> Iterator[Finding]:
    """A note is parsed only for the rules that are selected, since the hooks select few of them."""
    store, rules = index.store, selection.rules
    for name in names:
        note = store.notes.get(name)
        if fault := _why_unreadable(store, name):
            yield Finding("file-unreadable", name, fault)
        elif note:
            if "review-overdue" in rules or "review-date-unclear" in rules:
                yield from _review(note, today)
            if "missing-description" in rules and not note.description and not index.is_catalog(name):
                yield Finding("missing-description", name)
            if "dead-link" in rules:
                yield from _dead_links(index, note)


def sync_conflicts(store: Store) -> Iterator[Finding]:
    for name in sorted(filter(is_conflict_copy, store.files)):
        yield Finding("sync-conflict", name)


def _why_unreadable(store: Store, name: str) -> str | None:
    if name == INDEX:  # It has a rule of its own.
        return None
    if name not in store.notes:
        return store.unread.get(name)
    if not store.files[name]:
        return "It is empty."
    return saving_fault(store.files[name])


def _review(note: Note, today: date) -> Iterator[Finding]:
    due = note.fields.get("review_due", "")
    if due.lower() in review_dates.NEVER:
        return
    days = review_dates.days_meant(due)
    if days and max(days) < today:
        yield Finding("review-overdue", note.name, f"due {due}")
    elif not days or min(days) < today:
        yield Finding("review-date-unclear", note.name, f"due {due}")


def _dead_links(index: Index, note: Note) -> Iterator[Finding]:
    if "](" not in note.text and "[[" not in note.text:
        return
    lines_above_body = note.text.count("\n") - note.body.count("\n")
    for link in index.links_in_file(note.name):
        is_projects_document = link.target[: -len(".md")].isupper()  # Such as README.md.
        if not link.notes and not is_projects_document:
            likely = index.names.likely(link.target)
            guess = f". Did you mean {' or '.join(likely)}?" if 0 < len(likely) <= MOST_GUESSES else ""
            yield Finding("dead-link", note.name, f"to {link.target}{guess}", lines_above_body + link.line)
