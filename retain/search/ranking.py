"""Which sessions match the words best, and in which passages.

A session scores most by its best passage: the more of the words that one has, and the rarer they are, the better.
Words that lie scattered over the session add a little, and so do many matches.
"""

import heapq
import math
import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import msgspec

from retain.search.index import passages
from retain.search.index.tables import NUMBER_BITS
from retain.search.search_query import Plain, Sought

_WEIGHTS = {
    passages.SAID_BY_USER: 1.0,
    passages.SAID_BY_AGENT: 0.95,
    passages.COMMAND: 0.66,
    passages.FILE_NAME: 0.66,
    passages.CALL: 0.55,
    passages.RESULT: 0.42,
}
_SHORT = 256  # characters; a longer passage has more words by chance
_LOSS_BY_LENGTH = 0.03  # of its weight, for each doubling beyond that
_LEAST_BY_LENGTH = 0.7  # so a long thing that was said still ranks above a short output
_TOGETHER = 3  # a passage with half of the words scores an eighth
_INCOMPLETE = 0.35  # and of that, this much is left to a passage that lacks any word, however common
_SCATTERED = 0.12  # the most that a session gets for having the words anywhere
_OFTEN = 0.03  # and for having them often
_LACKING = 0.25  # what is left of the score of a session that lacks a word
_LONGEST_CONVINCING = 8192  # characters; all words in a passage no longer than this are no accident
_PROOFS = 3  # passages that are proven for each phrase in a session
_NUMBER_MASK = (1 << NUMBER_BITS) - 1


class Ranked(NamedTuple):
    lead: int
    score: float
    passages: list[int]  # best first
    lacking: list[Sought]
    is_convincing: bool  # one passage has all the words


# For each of the sought words, the ids of a session's passages that have it.
Hits = list[list[int]]


class Ranking:
    def __init__(
        self, database: sqlite3.Connection, sought: list[Sought], sorts: set[int], ended: Mapping[int, float]
    ) -> None:
        """Only passages of these `sorts` count, and only in the sessions whose leads are in `ended`."""
        self._sought, self._ended = sought, ended
        self.lookup = passages.Lookup(database)
        self._weights = [_weight(trait) if passages.sort_of(trait) in sorts else 0 for trait in range(256)]
        texts = database.execute("SELECT id, lead, traits FROM texts").fetchall()
        self._traits: dict[int, bytes] = {id: traits for id, _, traits in texts}
        leads = {id: lead for id, lead, _ in texts if lead in ended}
        total = sum(map(len, self._traits.values()))
        self._hits: dict[int, Hits] = defaultdict(lambda: [[] for _ in sought])
        rarities = []
        for position, word in enumerate(sought):
            ids = _matching(database, word)
            rarities.append(math.log(1.5 + total / (len(ids) + 1)))
            for text, of_text in _by_text(ids):
                if text in leads:
                    self._hits[leads[text]][position] += self._of_the_sorts(text, of_text, sorts)
        self._shares = [rarity / sum(rarities) for rarity in rarities]

    def best(self, limit: int, is_new: Callable[[int], bool]) -> list[Ranked]:
        """Sessions with all the words. Unless one of those is convincing, also those with over half of them."""
        found = list(islice((ranked for ranked in self._best_of(len(self._sought)) if is_new(ranked.lead)), limit))
        most = len(self._sought) // 2 + 1
        if most < len(self._sought) and not any(ranked.is_convincing for ranked in found):
            partial = (ranked for ranked in self._best_of(most) if ranked.lacking and is_new(ranked.lead))
            found = sorted([*found, *islice(partial, limit)], key=self._order)[:limit]
        return found

    def _best_of(self, least_words: int) -> Iterator[Ranked]:
        """Best first. Proving a phrase takes reading, so it is done only for a session that might come next."""
        needs_proof = any(word.needs_proof for word in self._sought)
        guesses = (self._scored(lead, hits) for lead, hits in self._hits.items() if self._has(hits, least_words))
        heap = [(self._order(ranked), not needs_proof, ranked) for ranked in guesses]
        heapq.heapify(heap)
        while heap:
            _, is_proven, ranked = heapq.heappop(heap)
            if is_proven:
                yield ranked
            elif self._has(hits := self._proven(ranked), least_words):
                proven = self._scored(ranked.lead, hits)
                heapq.heappush(heap, (self._order(proven), True, proven))

    def _order(self, ranked: Ranked) -> tuple[float, float, int]:
        """Of two that score about the same, the later comes first."""
        return -round(ranked.score, 2), -self._ended[ranked.lead], ranked.lead

    def _has(self, hits: Hits, least_words: int) -> bool:
        has_the_phrases = all(ids for word, ids in zip(self._sought, hits, strict=True) if word.is_phrase)
        return has_the_phrases and sum(map(bool, hits)) >= least_words

    def _scored(self, lead: int, hits: Hits) -> Ranked:
        present = [(share, ids) for share, ids in zip(self._shares, hits, strict=True) if ids]
        its_words = sum(share for share, _ in present)
        complete = set(present[0][1]).intersection(*(ids for _, ids in present[1:]))
        if complete:
            scores = self._weights_of(complete)
            scattered = max(scores.values())
        else:
            scores, scattered = self._scores_of_incomplete([(share / its_words, ids) for share, ids in present])
        best = sorted(scores, key=lambda id: (-scores[id], id))
        often = 1 - scores[best[0]] / sum(scores.values())
        lacking = [word for word, ids in zip(self._sought, hits, strict=True) if not ids]
        score = scores[best[0]] + _SCATTERED * scattered + _OFTEN * often
        if lacking:
            score *= _LACKING * its_words
        trait = self._traits[best[0] >> NUMBER_BITS][best[0] & _NUMBER_MASK]
        is_short = passages.length_of(trait) <= _LONGEST_CONVINCING
        return Ranked(lead, score, best, lacking, is_convincing=bool(complete) and is_short and not lacking)

    def _scores_of_incomplete(self, present: list[tuple[float, list[int]]]) -> tuple[dict[int, float], float]:
        """The score of each passage, where none has all the words, and the score for having the words anywhere."""
        shares: dict[int, float] = {}
        for share, ids in present:
            shares.update({id: shares.get(id, 0) + share for id in ids})
        weights = self._weights_of(shares)
        scores = {id: _INCOMPLETE * share**_TOGETHER * weights[id] for id, share in shares.items()}
        return scores, sum(share * max(map(weights.__getitem__, ids)) for share, ids in present)

    def _weights_of(self, ids: Iterable[int]) -> dict[int, float]:
        traits, weights = self._traits, self._weights
        return {id: weights[traits[id >> NUMBER_BITS][id & _NUMBER_MASK]] for id in ids}

    def _proven(self, guess: Ranked) -> Hits:
        """For each phrase and name, the best few passages in which its words do stand together."""
        proven = []
        for word, ids in zip(self._sought, self._hits[guess.lead], strict=True):
            if word.needs_proof:
                candidates = set(ids)
                best_first = dict.fromkeys([*(id for id in guess.passages if id in candidates), *ids])
                ids = list(islice((id for id in best_first if self._holds(id, word)), _PROOFS))
            proven.append(ids)
        return proven

    def _holds(self, id: int, word: Sought) -> bool:
        return any(word.places(Plain.of(self.lookup[id].text)))

    def _of_the_sorts(self, text: int, ids: list[int], sorts: set[int]) -> list[int]:
        if len(sorts) == len(passages.SORTS):
            return ids
        traits = self._traits[text]
        return [id for id in ids if self._weights[traits[id & _NUMBER_MASK]]]


def _weight(trait: int) -> float:
    doublings = max(0, math.log2(passages.length_of(trait) / _SHORT))
    return _WEIGHTS.get(passages.sort_of(trait), 0) * max(_LEAST_BY_LENGTH, 1 - _LOSS_BY_LENGTH * doublings)


def _matching(database: sqlite3.Connection, word: Sought) -> list[int]:
    """In rising order. They come as one text, since a row for each would take three times as long."""
    query = "SELECT group_concat(rowid) FROM words WHERE words MATCH ?"
    (listed,) = database.execute(query, (word.expression,)).fetchone()
    return sorted(msgspec.json.decode(f"[{listed or ''}]", type=list[int]))


def _by_text(ids: list[int]) -> Iterator[tuple[int, list[int]]]:
    start = 0
    while start < len(ids):
        text = ids[start] >> NUMBER_BITS
        end = bisect_left(ids, (text + 1) << NUMBER_BITS, start)
        yield text, ids[start:end]
        start = end
