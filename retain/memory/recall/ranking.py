"""Scoring notes against a text, by BM25F over the postings of FTS5.

Its own `bm25` gives no weight to a word in half of the notes, which is most words in a small store, and does not say
how much of the text a note accounts for.
"""

import math
import sqlite3

from retain.text import query

_HEAD = 2.5  # a term in the name, the description or the triggers, against one in a body of usual length
_SATURATION, _BY_LENGTH = 1.5, 0.5
_MOST_POSTINGS = 8_000
_POSTINGS = f"""
SELECT doc, head, {_HEAD} * head + body / (1 - {_BY_LENGTH} + {_BY_LENGTH} * length / :usual) FROM (
    SELECT doc, total(col != 'body') AS head, total(col = 'body') AS body
    FROM places WHERE term = CAST(:stem AS TEXT) GROUP BY doc
) CROSS JOIN notes ON id = doc
"""

# A score counts words that only this note has, and each of them for less than 1.
_RELEVANT, _LEAST = 0.75, 0.3
_USUAL_PROMPT = 12  # words
_SEVERAL, _NEARLY_ALL, _NEAR_BEST, _FEW_NOTES = 1.7, 0.75, 0.6, 3


class RankedNote:
    def __init__(self, id: int, score: float, is_relevant: bool) -> None:
        self.id, self.score, self.is_relevant = id, score, is_relevant


def rank(database: sqlite3.Connection, text: str, limit: int) -> list[RankedNote]:
    asked = query.read(database, text)
    notes, usual = database.execute("SELECT notes, max(usual_length, 1) FROM state").fetchone()
    scores: dict[int, float] = {}
    heads: dict[query.Term, dict[int, int]] = {}  # each note that has the term, and how often outside its body
    for term in _affordable(asked):
        worth = term.weight * _rarity(term.notes, notes) / _rarity(1, notes)
        heads[term] = having = {}
        for id, head, frequency in database.execute(_POSTINGS, {"stem": term.stem, "usual": usual}):
            scores[id] = scores.get(id, 0) + worth * frequency / (frequency + _SATURATION)
            having[id] = head
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
    weight = sum(term.weight for term in asked)

    def is_relevant(id: int) -> bool:
        shared = {term: having[id] for term, having in heads.items() if id in having}
        return scores[id] >= _NEAR_BEST * scores[best[0]] and _is_more_than_chance(scores[id], shared, weight)

    return [RankedNote(id, scores[id], is_relevant(id)) for id in best]


def _affordable(asked: list[query.Term]) -> list[query.Term]:
    """The commonest terms cost most and say least."""
    chosen, postings = [], 0
    for term in sorted(asked, key=lambda term: term.notes):
        if term.notes and postings <= _MOST_POSTINGS:
            chosen.append(term)
            postings += term.notes
    return chosen


def _rarity(having: int, notes: int) -> float:
    return math.log(1 + (notes - having + 0.5) / (having + 0.5))


def _is_more_than_chance(score: float, shared: dict[query.Term, int], weight: float) -> bool:
    if any(term.is_identifier and term.notes <= _FEW_NOTES for term in shared):
        return True
    if sum(term.weight for term, head in shared.items() if head) >= max(1, _NEARLY_ALL * weight) and score >= _LEAST:
        return True
    words = sum(1 if term.weight >= query.WORD else term.weight for term in shared)
    # A long text shares a few words with some note by chance.
    return words >= _SEVERAL and score >= _RELEVANT * math.sqrt(max(1, weight / _USUAL_PROMPT))
