"""`retain memory diff`."""

from retain.memory.history.timeline import Step, Timeline
from retain.memory.log import changes


def difference(timeline: Timeline, note: str | None, since: str | None, until: str | None) -> Step:
    """With no times, this is the latest change to the store or to the file `note`, be it in a snapshot or not."""
    if since:
        return Step(timeline, timeline.at(since), timeline.at(until) if until else timeline.now)
    if until:
        snapshot = timeline.at(until).snapshot
        return next(step for step in timeline.steps() if step.new.snapshot == snapshot)
    no_change = Step(timeline, timeline.now, timeline.now)
    return next(changes(timeline, note, None), no_change)
