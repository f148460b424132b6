"""`retain memory diff`."""

from retain.memory.history.timeline import Step, Timeline


def difference(line: Timeline, since: str | None, until: str | None) -> Step:
    """By default the latest change, whether or not a snapshot has it yet."""
    if not since and not until:
        return next(line.steps())
    new = line.at(until) if until else line.now
    return Step(line, line.at(since), new) if since else next(s for s in line.steps() if s.new.snapshot == new.snapshot)
