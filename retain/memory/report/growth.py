"""How an index has grown, and how long it has left."""

from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import NamedTuple

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap
from retain.agents.claude.paths import INDEX
from retain.memory.history.timeline import Step, Timeline, Version
from retain.system import units

MOST_SNAPSHOTS = 2000
_RECENT = timedelta(days=30)
_TRIM = 0.97


class Point(NamedTuple):
    at: datetime
    lines: int
    size: int


class Growth(NamedTuple):
    points: list[Point]  # oldest first
    days_left: int | None  # None if it does not grow, or the history spans less than a day
    trims: list[datetime]  # that made the index smaller, and kept every entry


def measure(timeline: Timeline, cap: Cap, now: datetime) -> Growth:
    versions: list[Version] = []
    for version in reversed(list(islice(timeline.recorded(), MOST_SNAPSHOTS))):
        if INDEX in version.files and (not versions or versions[-1].files[INDEX] != version.files[INDEX]):
            versions.append(version)
    versions.append(timeline.now)
    points = []
    for version in versions:
        loaded = loader.load(timeline.data(version, INDEX), cap)
        points.append(Point(version.snapshot.meta.at if version.snapshot else now, len(loaded.counted), loaded.size))
    trims = [
        after.at
        for (before, old), (after, new) in pairwise(zip(points, versions, strict=True))
        if after.size < before.size * _TRIM and not Step(timeline, old, new).pointers[1]
    ]
    return Growth(points, _days_left(points, cap, now), trims)


def _days_left(points: list[Point], cap: Cap, now: datetime) -> int | None:
    """At the last month's pace. Only rises count: a trim buys time, and does not slow the growth."""
    start = max((index for index, point in enumerate(points) if point.at <= now - _RECENT), default=0)
    recent, days = points[start:], (now - points[start].at).total_seconds() / units.DAY
    room = (cap.lines - points[-1].lines, cap.size - points[-1].size)
    if min(room) <= 0:
        return 0
    rises = [
        sum(max(0, b.lines - a.lines) for a, b in pairwise(recent)),
        sum(max(0, b.size - a.size) for a, b in pairwise(recent)),
    ]
    left = [int(free / rise * days) for free, rise in zip(room, rises, strict=True) if rise and days >= 1]
    return min(left, default=None)
