"""Notes that look like each other, and notes that no longer look like their descriptions."""

from collections import Counter, defaultdict
from itertools import islice

from retain.memory.history.timeline import Timeline
from retain.memory.notes.store import Note, Store
from retain.memory.report import growth
from retain.text import words

_ALIKE, _UNCHANGED = 0.7, 0.8
_MOST_CANDIDATES = 30  # for each word, which keeps a store of look-alikes from taking quadratic time


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def duplicates(store: Store) -> list[tuple[str, str]]:
    """Each note with the most alike of those before it. Alike notes must share one of their rarest words."""
    gists = {name: words.gist(f"{note.description} {note.body}") for name, note in store.notes.items()}
    frequency = Counter(word for gist in gists.values() for word in gist)
    holders: dict[str, list[str]] = defaultdict(list)
    pairs = []
    for name, gist in gists.items():
        rarest = sorted(gist, key=lambda word: (frequency[word], word))[: int(len(gist) * (1 - _ALIKE)) + 1]
        candidates = {other for word in rarest for other in holders[word][-_MOST_CANDIDATES:]}
        score, other = max(((_overlap(gist, gists[other]), other) for other in candidates), default=(0, ""))
        if score >= _ALIKE and len(gist) >= 5:
            pairs.append((other, name))
        for word in rarest:
            holders[word].append(name)
    return pairs


def stale_descriptions(timeline: Timeline) -> list[str]:
    """Notes whose words have changed by a fifth or more since their description was written."""
    notes = timeline.store.notes
    seen = {name: timeline.now.files[name] for name, note in notes.items() if note.description}
    first: dict[str, Note] = {}
    for version in islice(timeline.recorded(), growth.MOST_SNAPSHOTS):
        for name in [name for name, id in seen.items() if version.files.get(name, id) != id]:
            earlier = Note(name, timeline.data(version, name))
            if earlier.description == notes[name].description:
                first[name], seen[name] = earlier, version.files[name]
            else:
                del seen[name]
    return sorted(
        n for n, old in first.items() if _overlap(words.gist(old.body), words.gist(notes[n].body)) < _UNCHANGED
    )
