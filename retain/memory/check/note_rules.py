"""Findings about notes. None is about a note's age or length."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date, datetime

from retain.memory.check.rules import Finding
from retain.memory.index import pointers
from retain.memory.index.parsed import Index
from retain.memory.notes.store import CONFLICT, INDEX, Note

TODO = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\[ \]\s+\S|.*\b(?:TODO|FIXME)\b(?:\([^)]*\))?:?\s+\S")
HUGE_LINE = 2000
_SPELLINGS = ("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %m")


def dates(text: str) -> set[date]:
    """Each day that a date may mean: 01/02/2026 is two."""
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[T ]\d\d?:\d\d.*|\s+[#(].*", "", text.strip("\"' "))
    plain = " ".join(re.split(r"[\s,./年月日\"'-]+", text)).strip()
    found = set()
    for spelling in _SPELLINGS:
        if spelling != "%m %d %Y" or "." not in text:  # dots always put the day first
            with suppress(ValueError):
                found.add(datetime.strptime(plain, spelling).date())  # noqa: DTZ007
        if found and spelling.startswith("%Y"):
            break
    return found


def saving_fault(data: bytes) -> str | None:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) or data.count(b"\0", 0, 100) > 10:
        return "It is saved as UTF-16, or is not text. Save it as UTF-8."
    if b"\n" not in data and b"\r" in data.strip():
        return "Its lines end in a bare CR, which the client takes for one long line. Save it with LF or CRLF."
    return None


def rot(listing: Index, today: date, only_notes: Collection[str] | None) -> Iterator[Finding]:
    store = listing.store
    for name, note in store.notes.items():
        if only_notes is not None and name not in only_notes:
            continue
        if (
            fault := saving_fault(store.files[name])
            if note.text
            else "It is empty. `retain memory restore NOTE` brings its text back."
        ):
            yield Finding("file-unreadable", name, fault)
            continue
        due = note.fields.get("review_due", "")
        if due.lower() not in ("", "never", "none", "null", "~", "n/a"):
            overdue = {day < today for day in dates(due)}
            if overdue != {False}:
                yield Finding("review-overdue" if overdue == {True} else "review-date-unclear", name, f"due {due}")
        if not note.description and name not in listing.catalogs:
            yield Finding("missing-description", name)
        for link in listing.in_file(name) if "](" in note.text or "[[" in note.text else ():
            if not link.notes and link.style in (pointers.LINK, pointers.WIKI) and not link.target[:-3].isupper():
                yield Finding("dead-link", name, f"to {link.target}", link.line + _body_offset(note))
    for name in sorted(filter(CONFLICT.search, store.files)):
        yield Finding("sync-conflict", name)
    for name, why in store.unread.items():
        if name != INDEX and (only_notes is None or name in only_notes):
            yield Finding("file-unreadable", name, why)


def _body_offset(note: Note) -> int:
    return note.text.count("\n") - note.body.count("\n")


def style(listing: Index, required: tuple[str, ...]) -> Iterator[Finding]:
    for name, note in listing.store.notes.items():
        if name not in listing.catalogs:
            if lacking := [field for field in required if not note.fields.get(field.lower().replace("-", "_"))]:
                yield Finding("required-field", name, ", ".join(lacking))
            labels = ("Why", "How to apply")
            if lacking := [x for x in labels if not re.search(rf"(?im)\b{x}[*_]*:|^#+ *{x}\b", note.body)]:
                yield Finding("missing-why", name, ", ".join(lacking))
        yield from _in_text(name, note.text)
    yield from _in_text(INDEX, listing.text)


def _in_text(name: str, text: str) -> Iterator[Finding]:
    superseded = 0  # the level of the heading that says so
    for number, line in pointers.prose_lines(text):
        if heading := re.match(r"#+(?=\s)", line):
            level = len(heading[0])
            if not superseded or level <= superseded:
                superseded = level if re.search(r"(?i)supersede|obsolete|deprecated", line) else 0
        elif TODO.match(line):
            yield Finding(
                "open-todo", name, line.strip() + (" (under a superseded heading)" if superseded else ""), number
            )
        if re.search(r"<!--(?!\s*-->)", re.sub(r"`[^`]*`", "", line)):
            yield Finding("hidden-comment", name, line[line.index("<!--") :], number)
        if len(line) > HUGE_LINE:
            yield Finding("huge-line", name, f"{len(line):,} characters", number)
