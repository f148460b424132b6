"""`retain memory log`."""

from collections.abc import Iterator

from retain.memory import pointer_log
from retain.memory.history.timeline import Step, Timeline


def changes(timeline: Timeline, note: str | None, pointer: str | None) -> Iterator[Step]:
    """Newest first: the steps that touched the file `note`, and at which the pointer to `pointer` came or went."""
    steps = pointer_log.steps_of(timeline, pointer) if pointer else timeline.steps()
    return (step for step in steps if not note or step.old.id_of(note) != step.new.id_of(note))
