"""The terms by which a note is found."""

import re
import unicodedata
from itertools import pairwise

from retain.base import words

# A word, or words joined without spaces: `deploy`, `max_chunk_bytes`, `fix-pay-481` or `pool.py`.
_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*")
# One part of a compound: `parse`, `URLs`, `From` and `2` in `parseURLsFrom2`.
_PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# What marks a compound as the name of one thing: the `_` of `max_retries`, the `xR` of `maxRetries`, or `Y-48`.
_IDENTIFIER_MARK = re.compile(r"_|[a-z][A-Z]|[A-Za-z]-?[0-9]{2}")
# The next two are compiled only when they are used.
_TICKET_NUMBER = r"#([0-9]{3,})"  # `#481`, but not `#1`
_ACCENT = "[\u0300-\u036f]"  # the accent of `é`, once it is split from its letter
_LONGEST_TERM = 60  # characters; a longer word, such as a hash, is found by its start


def of(text: str) -> list[str]:
    """A text's words without accents, each of its ideographs, and its compounds both in parts and whole."""
    text = _without_accents(text)
    terms = words.split(text)
    if not text.isascii():
        terms += ideographs(text)
    for compound in _COMPOUND.findall(text):
        its_parts = parts(compound)
        if len(its_parts) > 1:
            terms += _more_spellings(compound, its_parts)
    return [words.verb_of(term) or term[:_LONGEST_TERM] for term in terms]


def identifiers(text: str) -> set[str]:
    """The terms that name one thing, as `max_retries`, `maxRetries`, `PAY-481` and `#481` do."""
    text = _without_accents(text)
    found = set(re.findall(_TICKET_NUMBER, text))
    for compound in _COMPOUND.findall(text):
        if _IDENTIFIER_MARK.search(compound):
            found.add("".join(_PART.findall(compound)).lower())
    return found


def parts(compound: str) -> list[str]:
    return _PART.findall(compound)


def in_parts(text: str) -> str:
    """The text with spaces between the parts of its compounds: `parseURLs` gives `parse URLs`."""
    return _COMPOUND.sub(lambda compound: " ".join(parts(compound[0])), text)


def ideographs(text: str) -> list[str]:
    return [character for character in text if "\u3400" <= character <= "\u9fff"]


def _more_spellings(compound: str, parts: list[str]) -> list[str]:
    """The terms of a compound that `words.split` does not give. `fix-pay-481` gives `pay481` and `fixpay481`."""
    parts = [part.lower() for part in parts]
    tickets = [word + number for word, number in pairwise(parts) if word.isalpha() and number.isdigit()]
    spellings = dict.fromkeys([*parts, *tickets, "".join(parts)])
    already_given = set(words.split(compound))
    return [term for term in spellings if term not in already_given]


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    letters = re.sub(_ACCENT, "", unicodedata.normalize("NFKD", text))
    return words.respelled(unicodedata.normalize("NFC", letters))
