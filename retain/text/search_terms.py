"""The terms by which a note is found."""

import re
import unicodedata

from retain.text import words

_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*")
_PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST = 60


def of(text: str) -> list[str]:
    """Words without accents, each ideograph too, and identifiers both in parts and whole."""
    text = _unaccented(text)
    found = words.split(text)
    if not text.isascii():
        found += filter(is_ideograph, text)
    for compound in _COMPOUND.findall(text):
        if len(parts := _PART.findall(compound)) > 1:
            found += _spellings(compound, parts)
    # The stemmer would keep `deploy` and `deployment` apart.
    return [term[: term.rindex("m")] if term.endswith(("yment", "yments")) else term[:_LONGEST] for term in found]


def identifiers(text: str) -> set[str]:
    """The terms that name one thing, as `max_retries`, `maxRetries`, `PAY-481` and `#481` do."""
    text = _unaccented(text)
    marked = re.compile(r"_|[a-z][A-Z]|[A-Za-z]-?[0-9]{2}").search
    found = {"".join(_PART.findall(compound)).lower() for compound in _COMPOUND.findall(text) if marked(compound)}
    return found | set(re.findall(r"#([0-9]{3,})", text))


def is_ideograph(term: str) -> bool:
    return len(term) == 1 and "\u3400" <= term <= "\u9fff"


def _spellings(compound: str, parts: list[str]) -> list[str]:
    """What `words.split` lacks. A number is also joined to the word before it, as in `fix-pay-481-refunds`."""
    parts = [part.lower() for part in parts]
    tickets = [parts[n - 1] + part for n, part in enumerate(parts) if n and part.isdigit() and parts[n - 1].isalpha()]
    known = words.split(compound)
    return [term for term in dict.fromkeys([*parts, *tickets, "".join(parts)]) if term not in known]


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).replace("ß", "ss")
