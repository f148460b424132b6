"""Index text that no note holds. This goes by words, so it errs towards silence on a hook, which may be a rewording."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from retain.memory.index import pointers
from retain.memory.index.parsed import Index
from retain.memory.index.pointers import Pointer
from retain.text import words

GENERATED_LINE = "Not every note is listed here."
_EXACT = re.compile(
    r"`([^`]+)`|(\w+://[^\s)>]+|[\w.-]+@[\w.-]+\w|--[a-z][\w-]+|[A-Z][A-Z0-9]*_[A-Z0-9_]+|(?:[\w.~-]*/){2,}[\w.-]*\w"
    r"|(?<![\w.])[A-Za-z#$-]{0,20}\d(?:[\w.:-]*\w)?)"
)
_CLAUSE = re.compile(r";|[.!]\s|\s[—–]\s|\b(?=(?:also|NB|note:)\b)|。", re.IGNORECASE)
TRIGGER = re.compile(
    r"\b(?:when(?:ever)?|before|after|if|while|during|read|open|consult|check)\b|とき|場合|前に|时", re.I
)
_ABOUT_ITSELF = re.compile(r"\b(?:this (?:file|index|list)|the index|memory (?:index|files?)|MEMORY\.md)\b", re.I)
_HEADER_TALK = re.compile(
    r"\b(?:index|one line|per (?:note|line|entry)|pointers?|entries|\d+ lines"
    r"|last updated|notes? (?:below|are|live))\b",
    re.IGNORECASE,
)
_LINK_OUT = re.compile(r"\[[^\]]+\]\(|`?[\w.~/-]+\.md[`*]*\s*(?:$|[-:—–(])")  # the entry of a project's document
_NEGATION = re.compile(r"\b(?:never|not|no|avoid|without)\b|n['’]t\b", re.IGNORECASE)
_SMALL = dict(zip("123456789", ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"], strict=True))


class Fact(NamedTuple):
    line: int
    text: str


def cue_of(line: str, found: list[Pointer]) -> str:
    """A line's own words: all but its bullet and its pointers."""
    position = pointers.BULLET.match(line).end()  # type: ignore[union-attr]
    parts = []
    for pointer in found:
        if pointer.listed:
            parts.append(line[position : pointer.start])
            position = pointer.end
    return " ".join([*parts, line[position:]]).strip().lstrip("*_|:-–—→·, ").strip("| \r")


hook_of = cue_of


class Facts:
    def __init__(self, listing: Index) -> None:
        self._listing = listing
        self._notes = {**listing.store.retired, **listing.store.notes}

    def only_in_index(self) -> list[Fact]:
        listing, found = self._listing, []
        skipped = listing.front_matter_lines
        first_entry = min(listing.entry_of, default=len(listing.lines))
        for number, line in enumerate(listing.lines, 1):
            on_line = listing.by_line.get(number, [])
            hook = cue_of(line, [pointer._replace(listed=True) for pointer in on_line])
            if number <= skipped or hook.startswith(GENERATED_LINE):
                continue
            listed = listing.listed(listing.entry_of.get(number, 0))
            own = [self._notes[n].text + " " + n for p in listed for n in p.notes if n in self._notes]
            if listing.listed(number):
                is_fact = self._in_hook(hook, own, listed)
            elif listed:
                is_fact = hook not in "".join(own) and self._in_prose(hook, line, [])
            elif number < first_entry and not re.match(r"\s*[-*+]\s", line) and _HEADER_TALK.search(hook):
                is_fact = False
            else:
                is_fact = self._in_prose(hook, line, listing.lines[number : number + 1])
            if is_fact and not self._is_quoted(line):
                found.append(Fact(number, line.strip()))
        return found

    def _is_quoted(self, line: str) -> bool:
        return line.strip("\ufeff \t\r").lower() in self._everything

    def _in_hook(self, hook: str, own: list[str], listed: list[Pointer]) -> bool:
        if not own:  # a dangling pointer is a finding of its own
            return False
        text = "\n".join(own).lower()
        missing = self._exact_missing(" ".join([hook, *(pointer.title for pointer in listed)]), text)
        # A bare number means something only in its own note. An identifier may be held by any.
        if any(token.isdigit() or token not in self._everything for token in missing):
            return True
        known = None
        for position, clause in enumerate(_CLAUSE.split(hook) if len(listed) == 1 else []):
            said = words.gist(clause)
            least = 8 if not position or TRIGGER.match(clause.strip()) else 4
            if len(said) >= least:
                known = known or words.gist(text)
                if len(said - known) >= max(least, 0.7 * len(said)) and not self._some_note_holds(said):
                    return True
        return False

    def _in_prose(self, text: str, line: str, following: list[str]) -> bool:
        is_label = (
            text.startswith("#") or text.rstrip("*").endswith(":") or re.fullmatch(r"\*\*[^*]+\*\*", line.strip())
        )
        is_table_head = any(re.fullmatch(r"\s*\|?[\s:|=-]*[-=]{3}[\s:|=-]*", line) for line in following)
        if (
            ((is_label or is_table_head) and len(text.split()) < 12)
            or _ABOUT_ITSELF.search(text)
            or text.startswith("<!--")
        ):
            return False
        said = words.gist(text)
        if len(said) < 2 or _LINK_OUT.match(text):
            return False
        if self._exact_missing(text, self._everything):
            return True
        return len(said) >= 3 and not self._some_note_holds(said, bool(_NEGATION.search(text)))

    @staticmethod
    def _exact_missing(text: str, held: str) -> list[str]:
        """Numbers, paths and identifiers: what a rewording would have kept."""
        tokens = ((code or word).lower() for code, word in _EXACT.findall(text))
        return [t for t in tokens if not _holds(held, t) and _SMALL.get(t, "\0") not in held]

    def _some_note_holds(self, said: set[str], negated: bool = False) -> bool:
        holders = Counter(name for word in said for name in self._holders.get(word, ()))
        close = (name for name, count in holders.items() if count >= 0.7 * len(said))
        return any(not negated or _NEGATION.search(self._notes[name].text) for name in close)

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        holders = defaultdict(list)
        for name, note in self._notes.items():
            for word in words.gist(note.text):
                holders[word].append(name)
        return holders

    @cached_property
    def _everything(self) -> str:
        return "\n".join(f"{name}\n{note.text}" for name, note in self._notes.items()).lower()


def _holds(text: str, token: str) -> bool:
    """Also `30s` as `30 seconds`, and `5000` as `5,000`."""
    if token in text:
        return True
    number = re.fullmatch(r"[#$v]?(\d[\d.]*)-?[a-z]*", token)
    return number is not None and number[1] in text.replace(",", "")
