"""Notes that look like each other."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from retain.base import words
from retain.memory.notes.store import Store

_ALIKE = 0.7  # two notes look like duplicates if they share 7 of every 10 words that either has
_FEWEST_WORDS = 5  # a note such as "Use pnpm" is too short to be called a duplicate
# A note is compared with only this many earlier notes for each word. Else look-alikes would take quadratic time.
_NOTES_FOR_A_WORD = 30
_SKETCH_BITS = 2048  # enough to tell notes of a thousand different words apart


def overlap(one: set[str], other: set[str]) -> float:
    """The share of all the words that both sets have: 1 for equal sets, and 0 for sets with nothing in common."""
    shared = len(one & other)
    total = len(one) + len(other) - shared
    return shared / total if total else 1


def duplicates(store: Store) -> list[tuple[str, str]]:
    """Each note that looks like an earlier one, after the name of the one that it is most like."""
    gists = {name: words.gist(f"{note.description} {note.body}") for name, note in store.notes.items()}
    rank_of = _ranks_by_rarity(gists.values())
    sketches = {name: _sketch(gist, rank_of) for name, gist in gists.items()}
    latest_notes_with: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_NOTES_FOR_A_WORD))
    pairs = []
    for name, gist in gists.items():
        candidates: set[str] = set()
        for word in _rarest_words(gist, rank_of):
            candidates.update(latest_notes_with[word])
            latest_notes_with[word].append(name)
        if len(gist) < _FEWEST_WORDS:
            continue
        # Comparing sketches is far quicker than comparing words, and rules out nearly all candidates.
        sketch = sketches[name]
        most_differences = len(gist) / _ALIKE - len(gist) + 1
        close = [other for other in candidates if (sketch ^ sketches[other]).bit_count() <= most_differences]
        score, most_alike = max(((overlap(gist, gists[other]), other) for other in close), default=(0, ""))
        if score >= _ALIKE:
            pairs.append((most_alike, name))
    return pairs


def _ranks_by_rarity(gists: Iterable[set[str]]) -> dict[str, int]:
    """A number for each word, from 0 for the word that the fewest notes have."""
    notes_with = Counter(word for gist in gists for word in gist)
    rarest_first = sorted(notes_with, key=lambda word: (notes_with[word], word))
    return {word: rank for rank, word in enumerate(rarest_first)}


def _rarest_words(gist: set[str], rank_of: dict[str, int]) -> list[str]:
    """One word more than a duplicate may lack. So two duplicates always have one of these words in common."""
    count = int(len(gist) * (1 - _ALIKE)) + 1
    return sorted(gist, key=rank_of.__getitem__)[:count]


def _sketch(gist: set[str], rank_of: dict[str, int]) -> int:
    """A bit for each word. Words may share a bit, so two sketches never differ in more bits than the notes in words."""
    sketch = 0
    for word in gist:
        sketch |= 1 << (rank_of[word] % _SKETCH_BITS)
    return sketch
