"""The times that restored files get. Claude Code's sweep goes by them, and so does its `--continue`."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from enum import Enum, auto

from retain.agents.protocol import Sweep
from retain.archive.manifest import Entry
from retain.base import units
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import Survey
from retain.sessions.retention import newest, projects, sweep_risk
from retain.sessions.session import Session
from retain.sessions.tree import Tree

SOON = timedelta(days=1)  # the client sweeps once a day
_SHORT_STAY = timedelta(days=7)
_STEP_NS = 10_000_000  # between two fresh times, so that they keep their order
_MARGIN_NS = 2_000_000_000  # before a file that is to stay the newest; some volumes round times to two seconds

OldTimes = dict[str, int]  # the mtime that each path had, in nanoseconds


class Times(Enum):
    OLD = auto()
    FRESH = auto()
    FRESH_IF_SWEPT = auto()


def to_freshen(folder: AgentFolder, found: Survey, target: Tree, entries: list[Entry], times: Times) -> OldTimes:
    if times is Times.OLD:
        return {}
    old_times = {entry.path: _time_of(entry, target) for entry in entries}
    if times is Times.FRESH:
        return old_times
    sweep = folder.sweep(found)
    return _swept(old_times, sweep, found) if sweep and target.root == folder.root else {}


def put_in_order(target: Tree, old_times: OldTimes, newest_ns: int | None = None) -> None:
    latest = time.time_ns() if newest_ns is None else newest_ns
    for steps_back, path in enumerate(sorted(old_times, key=old_times.__getitem__, reverse=True)):
        _set_time(target, path, latest - steps_back * _STEP_NS)


def put_before_the_continued(folder: AgentFolder, before: Survey, old_times: OldTimes) -> list[str]:
    """Order the freshened files, and leave `--continue` with the session that it would have picked. Returns warnings.

    That session's transcript gets a fresh time too, if the sweep would take it.
    """
    after = folder.survey()
    sweep = folder.sweep(after)
    assert sweep
    swept = _swept(old_times, sweep, after)
    for path in old_times.keys() - swept.keys():  # only now is it seen to be one of the desktop app's
        _set_time(folder.tree, path, old_times[path])
    as_they_were = [_with_old_time(session, swept) for session in after.sessions]
    picks: dict[str, OldTimes] = defaultdict(dict)
    for sessions in (before.sessions, as_they_were):
        for project, conversations in newest.by_project(sessions).items():
            picks[project] |= {pick.lead.path: pick.lead.mtime_ns for pick in newest.continued(conversations)}
    earliest = time.time_ns()
    for project, own in _by_project(swept, after).items():
        own |= _swept(picks[project], sweep, after)
        latest = min([time.time_ns(), *(at - _MARGIN_NS for path, at in picks[project].items() if path not in own)])
        put_in_order(folder.tree, own, latest)
        earliest = min(earliest, latest)
    goes_at = sweep_risk.swept_at(earliest, sweep.days or 0)
    if not swept or earliest > time.time_ns() - _MARGIN_NS or goes_at > units.now() + _SHORT_STAY:
        return []
    return [
        f"The client's sweep will take some of these from {units.day(goes_at)}, since later times would change which "
        "session `--continue` picks. The archive keeps its copies."
    ]


def _swept(times: OldTimes, sweep: Sweep, found: Survey) -> OldTimes:
    """Those that the next sweep would take. Against one that goes by the records, no time of a file helps."""
    if sweep.by_records or not sweep.deletes:
        return {}
    of_desktop = {session.lead.path for session in found.sessions if session.from_desktop}
    soon = units.now() + SOON
    days = {path: sweep.limits_for(None, from_desktop=path in of_desktop).days for path in times}
    return {path: at for path, at in times.items() if sweep_risk.swept_at(at, days[path]) <= soon}


def _by_project(times: OldTimes, found: Survey) -> dict[str, OldTimes]:
    project_of = {file.path: projects.label(session.places) for session in found.sessions for file in session.files}
    groups: dict[str, OldTimes] = defaultdict(dict)
    for path, at in times.items():
        groups[project_of.get(path, "")][path] = at
    return groups


def _with_old_time(session: Session, old_times: OldTimes) -> Session:
    lead = session.lead._replace(mtime_ns=old_times.get(session.lead.path, session.lead.mtime_ns))
    return session._replace(files=[*session.files[:-1], lead])


def _time_of(entry: Entry, target: Tree) -> int:
    """A file that is in place with all its bytes keeps the time that it has."""
    with suppress(OSError):
        status = os.lstat(target.at(entry.path))
        if status.st_size >= entry.size:
            return status.st_mtime_ns
    return entry.mtime_ns


def _set_time(target: Tree, path: str, moment_ns: int) -> None:
    with suppress(OSError):  # it has the present time already, or the client has just deleted it
        os.utime(target.at(path), ns=(moment_ns, moment_ns))
