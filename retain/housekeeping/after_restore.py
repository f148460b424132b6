"""What the client's own sweep will do to files that have just been restored, and what keeps them."""

import os
from contextlib import suppress
from datetime import datetime

from retain.agents.protocol import Sweep, TranscriptFile
from retain.archive.manifest import Entry
from retain.base import shell, units
from retain.housekeeping import folder_warnings
from retain.housekeeping.restored_times import SOON
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.client_sweep import SUGGESTED_DAYS
from retain.sessions.folder_contents import Survey
from retain.sessions.policy import TRANSCRIPT
from retain.sessions.retention import sweep_risk


def about_the_sweep(
    folder: AgentFolder, before: Survey, entries: list[Entry], undone: str, *, touched: bool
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
