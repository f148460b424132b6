"""How an index has grown, and how long it has left."""

from datetime import datetime, timedelta
from itertools import islice, pairwise
from typing import NamedTuple

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap
from retain.base import units
from retain.memory.history.timeline import Step, Timeline, Version
from retain.memory.notes.store import INDEX

MOST_SNAPSHOTS = 2000  # a report looks no further back; at twenty writes a day, that is a hundred days
_RECENT = timedelta(days=30)  # the forecast goes by the pace of this time
_TRIMMED = 0.97  # an index that goes from 20,000 units to under 19,400 was trimmed, and not only reworded


class Point(NamedTuple):
    at: datetime
    lines: int
    size: int


class Growth(NamedTuple):
    points: list[Point]  # oldest first; the last is the index as it is now
    days_left: int | None  # None if it does not grow, or the history spans less than a day
    trims: list[datetime]  # when the index was made smaller and kept every entry


def measure(timeline: Timeline, cap: Cap, now: datetime) -> Growth:
    versions = [*_versions_with_a_new_index(timeline), timeline.now]
    points = []
    for version in versions:
        loaded = loader.load(timeline.data(version, INDEX), cap)
        at = version.snapshot.meta.at if version.snapshot else now
        points.append(Point(at, len(loaded.counted), loaded.size))
    trims = []
    for (old, before), (new, after) in pairwise(zip(versions, points, strict=True)):
        if after.size < before.size * _TRIMMED:
            _gained, lost = Step(timeline, old, new).pointers
            if not lost:
                trims.append(after.at)
    return Growth(points, _days_left(points, cap, now), trims)


def _versions_with_a_new_index(timeline: Timeline) -> list[Version]:
    """The snapshots in which the index changed, oldest first."""
    newest_first = list(islice(timeline.recorded(), MOST_SNAPSHOTS))
    versions = []
    last_index_id = None
    for version in reversed(newest_first):
        index_id = version.index_id
        if index_id and index_id != last_index_id:
            versions.append(version)
            last_index_id = index_id
    return versions


def _days_left(points: list[Point], cap: Cap, now: datetime) -> int | None:
    """The days until the index reaches the cap, by lines or by size, at the last month's pace."""
    latest = points[-1]
    if latest.lines >= cap.lines or latest.size >= cap.size:
        return 0
    recent = _recent(points, now)
    days = (now - recent[0].at).total_seconds() / units.DAY
    if days < 1:
        return None
    forecasts = [
        _days_until(cap.lines, [point.lines for point in recent], days),
        _days_until(cap.size, [point.size for point in recent], days),
    ]
    return min((forecast for forecast in forecasts if forecast is not None), default=None)


def _recent(points: list[Point], now: datetime) -> list[Point]:
    """The points of the last month, after the one that shows the index as it was when that month began."""
    older = [position for position, point in enumerate(points) if point.at <= now - _RECENT]
    return points[max(older, default=0) :]


def _days_until(limit: int, values: list[int], days_spanned: float) -> int | None:
    """Only rises count: a trim buys time, but does not slow the growth."""
    total_rise = sum(after - before for before, after in pairwise(values) if after > before)
    if not total_rise:
        return None
    room = limit - values[-1]
    return int(room / total_rise * days_spanned)
