"""A text as the terms to look for. None of it reaches SQLite as syntax."""

import sqlite3

from retain.base import words
from retain.memory.recall import terms

TOKENIZER = "porter ascii"
_LONGEST_TEXT = 8_000  # characters, half of them from the start of a longer text and half from its end

# How much a term says, whatever the store holds.
_FULL_WEIGHT = 1  # `migration`, `4812`
SHORT_WORD_WEIGHT = 0.7  # `lock`: everyday words are short. No whole word weighs less.
_FRAGMENT_WEIGHT = 0.35  # `42`, or `請求`: a word of Japanese or Chinese comes as about three terms
_GRAMMAR_WEIGHT = 0.1  # `the`, `x`, or `です`: hiragana is mostly grammar
_LONGEST_SHORT_WORD = 4  # letters
_LONGEST_SMALL_NUMBER = 2  # digits
_FIRST_HANGUL = "\uac00"

# For each stem of the query: the stem, the position of the first term that gave it, and how many notes have it.
# The stem comes as bytes, since the stemmer can cut a character in two.
_STEMS = """
SELECT CAST(term AS BLOB), min(offset), (SELECT doc FROM counts WHERE counts.term = stems.term)
FROM stems GROUP BY term
"""


class Term:
    def __init__(self, text: str, stem: bytes, note_count: int, is_identifier: bool) -> None:
        self.stem = stem
        self.note_count = note_count  # how many notes have the term
        self.is_identifier = is_identifier
        self.weight = _weight(text)


def read(database: sqlite3.Connection, text: str) -> list[Term]:
    """The terms of a text, one for each stem. Common words count only if the text has no other."""
    if len(text) > _LONGEST_TEXT:
        # In a long prompt, the question stands before or after what was pasted.
        half = _LONGEST_TEXT // 2
        text = f"{text[:half]} {text[-half:]}"
    every_term = list(dict.fromkeys(terms.of(text)))
    asked = [term for term in every_term if not _is_common(term)] or every_term
    identifiers = terms.identifiers(text)

    # SQLite runs its stemmer only on the text of a table, so the terms go into a temporary one.
    database.execute(f"CREATE VIRTUAL TABLE temp.asked USING fts5(text, tokenize = '{TOKENIZER}')")
    database.execute("CREATE VIRTUAL TABLE temp.stems USING fts5vocab(asked, instance)")
    database.execute("INSERT INTO asked VALUES (?)", (" ".join(asked),))
    return [
        Term(asked[position], stem, note_count or 0, is_identifier=asked[position] in identifiers)
        for stem, position, note_count in database.execute(_STEMS)
    ]


def _is_common(term: str) -> bool:
    is_lone_letter_or_digit = len(term) == 1 and term.isascii()
    return term in words.COMMON or is_lone_letter_or_digit


def _weight(term: str) -> float:
    is_hiragana = all(words.FIRST_CJK <= character < words.FIRST_KATAKANA for character in term)
    if _is_common(term) or is_hiragana:
        return _GRAMMAR_WEIGHT
    is_japanese_or_chinese = words.FIRST_CJK <= term[0] < _FIRST_HANGUL
    is_small_number = term.isdigit() and len(term) <= _LONGEST_SMALL_NUMBER
    if is_japanese_or_chinese or is_small_number:
        return _FRAGMENT_WEIGHT
    if term.isalpha() and len(term) <= _LONGEST_SHORT_WORD:
        return SHORT_WORD_WEIGHT
    return _FULL_WEIGHT
