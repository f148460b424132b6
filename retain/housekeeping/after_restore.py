"""What the client's own sweep will do to restored files, and the times that keep them from it."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum, auto

from retain.agents.protocol import Sweep, TranscriptFile
from retain.agents.reading import Reading
from retain.archive import blobs
from retain.archive.manifest import Entry
from retain.archive.run_or_copy import ArchivedFile
from retain.base import fs, shell, units
from retain.housekeeping import folder_warnings
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.client_sweep import SUGGESTED_DAYS
from retain.sessions.folder_contents import FolderContents
from retain.sessions.policy import TRANSCRIPT
from retain.sessions.retention import decisions, projects, sweep_risk
from retain.sessions.session import Session
from retain.sessions.tree import Tree

SOON = timedelta(days=1)  # the client sweeps once a day
_SHORT_STAY = timedelta(days=7)
_STEP_NS = 10_000_000  # between two fresh times, so that they keep their order
_MARGIN_NS = 2_000_000_000  # before a file that is to stay the newest; some volumes round times to two seconds

OldTimes = dict[str, int]  # the mtime that each path had, in nanoseconds


def about_the_sweep(
    folder: AgentFolder, before: FolderContents, entries: list[Entry], undone: str, *, touched: bool
) -> list[str]:
    """`undone` is the word by which `retain undo` takes these files again."""
    sweep, soon = folder.sweep(before), units.now() + SOON
    if sweep and sweep.by_records and entries:
        return _by_records(folder, entries, soon)
    if not sweep or not sweep.deletes or touched:
        return []
    doomed = sum(_is_doomed_by_mtime(folder, sweep, entry, soon) for entry in entries)
    if not doomed:
        return []
    again = shell.command("retain", "undo", undone, *folder.flags)
    return [
        f"{folder_warnings.describe_sweep(sweep)}, so its next sweep will take {units.count(doomed, 'file')} of these. "
        f"The archive keeps its copies. To give them fresh times:\n  {again}"
    ]


def _is_doomed_by_mtime(folder: AgentFolder, sweep: Sweep, entry: Entry, soon: datetime) -> bool:
    with suppress(OSError):
        path = folder.tree.at(entry.path)
        mtime_ns = os.stat(path).st_mtime_ns
        if sweep_risk.swept_at(mtime_ns, sweep.days or 0) > soon:
            return False
        file = TranscriptFile(path, None, is_main=True, message_types=folder.policy.message_types)
        activity = folder.agent.last_activity(file) if entry.role == TRANSCRIPT else None
        days = sweep.limits_for(None, from_desktop=bool(activity and activity.from_desktop)).days
        return sweep_risk.swept_at(mtime_ns, days) <= soon
    return False


def _by_records(folder: AgentFolder, entries: list[Entry], soon: datetime) -> list[str]:
    """The folder is read again, since what counts is inside the files, and a count depends on all the others."""
    found = folder.survey()
    sweep, restored = folder.sweep(found), {entry.key for entry in entries}
    assert sweep
    swept = sweep_risk.moments(found.sessions, sweep, units.now())
    doomed = sum(swept[key] <= soon for key in restored & swept.keys())
    if not doomed:
        return []
    warning = (
        f"{folder_warnings.describe_sweep(sweep)}, whatever the times of the files. So it will delete "
        f"{units.count(doomed, 'session')} of these when it next starts in that project. The archive keeps its copies. "
        "To keep a session in place, resume it first, and send a message."
    )
    if sweep.has_a_count or sweep.managed or sweep.by_project:
        return [f"{warning} Or change that setting."]
    raise_it = shell.command("retain", "init", *folder.flags, "--client-days", str(SUGGESTED_DAYS))
    return [f"{warning} To keep them all:\n  {raise_it}"]


# Transcripts with no message, which make Gemini CLI delete the real chat of the same id.


def stubs_left_out(
    folder: AgentFolder, found: FolderContents, files: list[ArchivedFile]
) -> tuple[list[ArchivedFile], list[str]]:
    """The files without each stub whose session has another transcript. Also returns what to say."""
    if not folder.agent.sweeps_beside_a_stub:
        return files, []
    coming = {file.entry.path: file for file in files if file.entry.role == TRANSCRIPT}
    keys = {path: file.entry.key for path, file in coming.items()}
    restored = set(keys.values())
    in_place = (file for session in found.sessions if session.key in restored for file in session.files)
    present = {file.path: file.session or file.path for file in in_place if file.role == TRANSCRIPT}
    keys |= present
    counts = Counter(keys.values())

    def is_a_stub(path: str) -> bool:
        with suppress(OSError):  # the restore reports a file that cannot be read
            if path not in present:
                return _has_no_message(folder, path, coming[path].read())
            with fs.open_regular(folder.tree.at(path), follow=False) as file:
                return _has_no_message(folder, path, blobs.chunks(file))
        return False

    empty = {path for path, key in keys.items() if counts[key] > 1 and is_a_stub(path)}
    with_a_chat = {key for path, key in keys.items() if path not in empty}
    stubs = {path for path in empty if keys[path] in with_a_chat}
    harm = f"A file with no message makes {folder.agent.title} delete the chat of the same id."
    said = []
    if staying := sorted(stubs - present.keys()):
        said.append(f"{harm} So {units.some(staying, 2)} stays in the archive.")
    if in_the_way := sorted(stubs & present.keys()):
        said.append(
            f"{harm} Before you start it, delete {units.some([str(folder.root / path) for path in in_the_way])}."
        )
    return [file for file in files if file.entry.path not in stubs], said


def _has_no_message(folder: AgentFolder, path: str, chunks: Iterable[bytes]) -> bool:
    file = TranscriptFile(path, None, is_main=True, message_types=folder.policy.message_types)
    return next(iter(Reading(folder.agent, file).messages(chunks)), None) is None


# The times that restored files get. Claude Code's sweep goes by them, and so does its `--continue`.


class Times(Enum):
    OLD = auto()
    FRESH = auto()
    FRESH_IF_SWEPT = auto()


def to_freshen(
    folder: AgentFolder, found: FolderContents, target: Tree, entries: list[Entry], times: Times
) -> OldTimes:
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


def keep_continue_target(folder: AgentFolder, before: FolderContents, old_times: OldTimes) -> list[str]:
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
        for project, conversations in decisions.newest_by_project(sessions).items():
            picks[project] |= {
                pick.lead.path: pick.lead.mtime_ns for pick in decisions.continue_candidates(conversations)
            }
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


def _swept(times: OldTimes, sweep: Sweep, found: FolderContents) -> OldTimes:
    """Those that the next sweep would take. Against one that goes by the records, no time of a file helps."""
    if sweep.by_records or not sweep.deletes:
        return {}
    of_desktop = {session.lead.path for session in found.sessions if session.from_desktop}
    soon = units.now() + SOON
    days = {path: sweep.limits_for(None, from_desktop=path in of_desktop).days for path in times}
    return {path: at for path, at in times.items() if sweep_risk.swept_at(at, days[path]) <= soon}


def _by_project(times: OldTimes, found: FolderContents) -> dict[str, OldTimes]:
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
