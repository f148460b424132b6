"""Whether some notes hold what a line of the index says: its exact terms, or most of its words."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from retain.base import words
from retain.memory.index.text_search import TextSearch
from retain.memory.notes.store import Note

MOST_WORDS = 0.7  # A note that has 7 of a sentence's 10 uncommon words is taken to say the same.

# What a rewording would have kept. Each alternative starts only at the start of a run, which keeps the search linear.
_EXACT_TERM = re.compile(
    r"""
    `(?P<code>[^`]++)`                                  # `npm ci`
    | (?<!\w) \w++://[^\s)>]+                           # https://example.org/a
    | (?<![\w.-]) [\w.-]++@[\w.-]+\w                    # bo@example.org
    | --[a-z][\w-]+                                     # --dry-run
    | [A-Z][A-Z0-9]{0,60}+_[A-Z0-9_]+                   # MAX_RETRIES
    | (?<![\w.~/)-]) (?:[\w.~-]*+/){2,}[\w.-]*\w         # src/audio/mixer.py
    | (?<![\w.]) [A-Za-z#$-]{0,20}+\d(?:[\w.:-]*\w)?    # 6543, v2.3, PROJ-12 or 30s
    """,
    re.VERBOSE,
)
# The "30" of "30s", or the "2.3" of "v2.3".
_NUMBER_IN_TERM = re.compile(r"[#$v]?(\d[\d.]*+)-?[a-z]*")
# What makes a path of words with slashes: its start, a scheme, a space as in a command, or a file's ending.
_PATH = re.compile(r"^[/.~]|^(?:src|lib|docs|tests?|scripts|app)/|://| |\w\.[a-z]{1,5}$")
_DATE = re.compile(r"20\d\d-\d\d-\d\d")
_RANGE = re.compile(r"#?(\d+(?:\.\d+)?)(?:-|\.\.)(\d+(?:\.\d+)?)")
_PART_OF_A_TERM = re.compile(r"[^\W\d_]++|\d++(?:\.\d++)*+")
_MOST_SEARCHED = 1000  # notes, for the parts of one term
# "never", "no" or "don't".
_NEGATION = re.compile(r"\b(?:never|not|no|avoid|without)\b|n['’]t\b", re.IGNORECASE)
_DIGITS_IN_WORDS = dict(
    zip("123456789", ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"], strict=True)
)


def _alternatives(term: str) -> list[str]:
    """`commits/issues/PRs` is a list of words, and no path. Of such a list, only what has a digit must be exact."""
    if _DATE.fullmatch(term):  # it says when the line was written
        return []
    if ends := _RANGE.fullmatch(term):  # a note may have an en dash, or "to"
        return list(ends.groups())
    if term.startswith("~/"):  # a note may spell the home folder out
        return [term.removeprefix("~")]
    if "/" not in term or _PATH.search(term):
        return [term]
    return [part for part in term.split("/") if any(map(str.isdigit, part))]


def is_negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


class HeldText:
    """The names and the texts of some notes. Letter case is ignored."""

    def __init__(self, notes: Iterable[Note]) -> None:
        self.notes = list(notes)

    def quotes(self, text: str) -> bool:
        return text.lower() in self._search

    def missing_terms(self, text: str) -> list[str]:
        """The numbers, paths and identifiers of a text that none of the notes has, in lower case."""
        terms = ((match["code"] or match[0]).lower() for match in _EXACT_TERM.finditer(text))
        parts = (part for term in terms for part in _alternatives(term))
        return [term for term in parts if not self._has_term(term) and not self._has_its_parts(term)]

    def _has_its_parts(self, term: str) -> bool:
        """A note may write "cp117 and cp118" for "cp117-118", or `TIME_LIMIT` and "600" for `TIME_LIMIT=600`."""
        parts = _PART_OF_A_TERM.findall(term)
        is_a_path_or_number = term.startswith(("/", ".", "~")) or not any(map(str.isalpha, term))
        if is_a_path_or_number or parts == [term]:
            return False
        return any(all(part in text for part in parts) for text in self._texts_with(max(parts, key=len, default="")))

    def _texts_with(self, word: str) -> list[str]:
        if word not in self._search:
            return []
        return [text for text in self._search.texts[:_MOST_SEARCHED] if word in text]

    def _has_term(self, term: str) -> bool:
        """A note may write "30 seconds" for "30s", "5,000" for "5000", and "three" for "3"."""
        if term in self._search:
            return True
        number = _NUMBER_IN_TERM.fullmatch(term)
        if number and number[1] in self._search_without_commas:
            return True
        return term in _DIGITS_IN_WORDS and _DIGITS_IN_WORDS[term] in self._search

    @cached_property
    def gist(self) -> set[str]:
        """The uncommon words of all the notes together."""
        return words.gist("\n".join(self._search.texts))

    def one_note_says(self, gist: set[str], *, negated: bool = False) -> bool:
        """Whether a single note has most of these words. For a `negated` sentence it must have a negation too."""
        needed = math.ceil(MOST_WORDS * len(gist))
        holders = sorted((self._notes_by_word.get(word, set()) for word in gist), key=len)
        # A note that has enough of the words must have one of the rarest few, so no other note need be looked at.
        rarest = holders[: len(gist) - needed + 1]
        for notes in rarest:
            for note in notes:
                has_enough = len(gist & self._gists[note]) >= needed
                if has_enough and (not negated or is_negated(note.text)):
                    return True
        return False

    @cached_property
    def _search(self) -> TextSearch:
        return TextSearch(f"{note.name}\n{note.text}".lower() for note in self.notes)

    @cached_property
    def _search_without_commas(self) -> TextSearch:
        return TextSearch(text.replace(",", "") for text in self._search.texts)

    @cached_property
    def _gists(self) -> dict[Note, set[str]]:
        return {note: words.gist(note.text) for note in self.notes}

    @cached_property
    def _notes_by_word(self) -> dict[str, set[Note]]:
        by_word = defaultdict(set)
        for note, gist in self._gists.items():
            for word in gist:
                by_word[word].add(note)
        return dict(by_word)
