"""Notes whose text has moved on while their description has not."""

from itertools import islice

from retain.base import words
from retain.memory.history.timeline import Step, Timeline
from retain.memory.index.growth import MOST_SNAPSHOTS
from retain.memory.notes.store import Note
from retain.memory.similarity import overlap

_STILL_FITS = 0.8  # a description is stale once its note shares under 8 in 10 words with the text it was written for


def stale(timeline: Timeline) -> list[str]:
    notes = timeline.store.notes
    return sorted(
        name
        for name, first in _as_first_described(timeline).items()
        if overlap(words.gist(first.body), words.gist(notes[name].body)) < _STILL_FITS
    )


def _as_first_described(timeline: Timeline) -> dict[str, Note]:
    """Each note that has changed since it got its present description, as it was then."""
    notes = timeline.store.notes
    # We go back in time, and follow each note until it has another description.
    followed = {name for name, note in notes.items() if note.description}
    first: dict[str, Note] = {}
    new = timeline.now
    for old in islice(timeline.recorded(), MOST_SNAPSHOTS):
        if not followed:
            break
        step = Step(timeline, old, new)
        for name in followed.intersection([*step.changed, *step.removed]):
            earlier = Note(name, timeline.data(old, name))
            if earlier.description == notes[name].description:
                first[name] = earlier
            else:
                followed.remove(name)
        new = old
    return first
