"""Whether the text that a note has lost is still in the store, word for word or in much the same words.

Texts are compared by their pairs of neighbouring words, less the very common words. Single words would not do: a large
store has nearly every word of any of its notes.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise

from retain.base import words

Pair = tuple[str, str]

_LEAST_KEPT = 0.3  # of its pairs; a merge that says it all again in other words keeps about this many
_MOST = 0.6  # a note that has this share of its earlier pairs has its text back
_LEAST_PAIRS = 3  # fewer may be found by chance
_AN_HEIRS_SHARE = 0.15


def pairs(text: str) -> set[Pair]:
    return set(pairwise(word for word in words.split(text) if word not in words.COMMON))


def may_hold_some(old: set[Pair], new: set[Pair]) -> bool:
    return len(old & new) > _AN_HEIRS_SHARE * len(old)


def survivors(earlier: Mapping[str, set[Pair]], present: Mapping[str, str]) -> set[str]:
    """Those of the earlier texts that live on in the present ones. Both are given by their file's name."""
    return {name for name, share in kept_shares(earlier, present).items() if share >= _LEAST_KEPT}


def kept_shares(earlier: Mapping[str, set[Pair]], present: Mapping[str, str]) -> dict[str, float]:
    sought = set[Pair]().union(*earlier.values())
    holders: dict[Pair, set[str]] = defaultdict(set)
    sizes = {}
    for name, text in present.items():
        its_pairs = pairs(text)
        sizes[name] = len(its_pairs)
        for pair in its_pairs & sought:
            holders[pair].add(name)
    former = Counter(pair for name, old in earlier.items() for pair in old if name not in holders[pair])
    shares = {}
    for name, old in earlier.items():
        # What two other notes have as well, such as a template's words, says nothing about this one.
        telling = {pair for pair in old if len(holders[pair]) + former[pair] <= 2}
        still_there = {pair for pair in old if name in holders[pair]}
        is_back = len(still_there) > _MOST * len(old) and len(still_there & telling) >= _MOST * len(telling)
        shares[name] = 1 if is_back else _kept_share(telling - still_there, holders, sizes)
    return shares


def _kept_share(telling: set[Pair], holders: Mapping[Pair, set[str]], sizes: Mapping[str, int]) -> float:
    """Notes on one subject share a few pairs by chance. An heir has much of the text, or has little else."""
    counts = Counter(holder for pair in telling for holder in holders[pair])
    heirs = {
        holder
        for holder, count in counts.items()
        if count >= _LEAST_PAIRS and (count >= _AN_HEIRS_SHARE * len(telling) or count >= _LEAST_KEPT * sizes[holder])
    }
    kept = sum(1 for pair in telling if holders[pair] & heirs)
    return kept / len(telling) if kept >= _LEAST_PAIRS else 0
