"""A text as the terms to look for. None of it reaches SQLite as syntax."""

import sqlite3

from retain.text import search_terms, words

TOKENIZER = "porter ascii"
WORD = 0.7  # the least weight of a whole word
_LONGEST_TEXT = 8_000
# As bytes, since the stemmer can cut a character in two.
_STEMS = """
SELECT CAST(term AS BLOB), min(offset), (SELECT doc FROM counts WHERE counts.term = stems.term) FROM stems GROUP BY term
"""


class Term:
    def __init__(self, text: str, stem: bytes, notes: int, is_identifier: bool) -> None:
        self.stem = stem
        self.notes = notes  # that have it
        self.is_identifier = is_identifier
        self.weight = _weight(text)


def read(database: sqlite3.Connection, text: str) -> list[Term]:
    if len(text) > _LONGEST_TEXT:  # the question stands before or after what was pasted
        text = f"{text[: _LONGEST_TEXT // 2]} {text[-_LONGEST_TEXT // 2 :]}"
    every, identifiers = list(dict.fromkeys(search_terms.of(text))), search_terms.identifiers(text)
    asked = [term for term in every if not _is_common(term)] or every
    # Only a table can run the stemmer.
    database.execute(f"CREATE VIRTUAL TABLE temp.asked USING fts5(text, tokenize = '{TOKENIZER}')")
    database.execute("CREATE VIRTUAL TABLE temp.stems USING fts5vocab(asked, instance)")
    database.execute("INSERT INTO asked VALUES (?)", (" ".join(asked),))
    rows = database.execute(_STEMS)
    return [Term(asked[place], stem, notes or 0, asked[place] in identifiers) for stem, place, notes in rows]


def _is_common(term: str) -> bool:
    return term in words.COMMON or (len(term) == 1 and term.isascii())


def _weight(term: str) -> float:
    """How much a term says, whatever the store. Everyday words are short, and hiragana is mostly grammar."""
    if _is_common(term) or (min(term) >= "\u3040" and max(term) < "\u30a0"):
        return 0.1
    if "\u3040" <= term < "\uac00" or (term.isdigit() and len(term) < 3):
        return 0.35  # a word of Japanese or Chinese comes as about three terms
    return WORD if len(term) <= 4 and term.isalpha() else 1
