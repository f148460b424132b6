"""`retain archive restore`: one session, ready to resume."""

import os
import sys
from pathlib import Path

from retain.archive.manifest import Entry
from retain.archive.runs import Run
from retain.classify.policy import TRANSCRIPT
from retain.system import shell, units
from retain.workflows.archive.list import find_runs
from retain.workflows.steps import lookup
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.undo import Restoration, for_entries, settle_archives


def prepare(
    folder: AgentFolder, prefix: str, archive: Path | None, run_name: str | None, to: Path | None
) -> tuple[Restoration, str | None]:
    """From the newest run that has its transcript. Also returns the command that resumes it."""
    warnings = [] if run_name else settle_archives(folder, lookup.archives(folder, archive, lambda said: None))
    found = find_runs(folder, archive, run_name)
    ids = (entry.session for run in found.runs for entry in run.manifest.files if entry.session)
    id = lookup.one_id(prefix, ids, " ".join([*found.problems, "`retain archive search TEXT` finds one."]))
    holders = _runs_holding(id, found.runs)
    with_transcript = [(run, entries) for run, entries in holders if entries[-1].role == TRANSCRIPT]
    run, entries = (with_transcript or holders)[0]
    if len(holders) > 1:
        warnings += lookup.wrong_clocks([holder.folder for holder, _ in holders])
    seen = {entry.path for entry in entries}
    for other, listed in holders:
        more = {entry.path for entry in listed} - seen
        if more:
            seen |= more
            command = shell.command("retain", "archive", "restore", id, "--run", other.id, *folder.flags)
            warnings.append(f"Run {other.id} has {units.count(len(more), 'more file')} of this session:\n  {command}")
    job = for_entries(folder, run, entries, to, touch=True, warnings=warnings + found.problems)
    return job, _resume_command(job, id) if with_transcript else None


def _runs_holding(id: str, runs: list[Run]) -> list[tuple[Run, list[Entry]]]:
    """Each run that has files of this session, with those files."""
    holders = []
    for run in runs:
        entries = [entry for entry in run.manifest.files if entry.session == id]
        if entries:
            holders.append((run, entries))
    return holders


def _resume_command(job: Restoration, id: str) -> str | None:
    resume = job.folder.agent.resume_command(job.target.root, id)
    cwd = next((session.cwd for session in job.run.manifest.sessions if session.id == id), None)
    if not resume or not cwd or not os.path.isdir(cwd):
        return resume
    # cmd and Windows PowerShell share no way to join two commands.
    joint = "\n  " if sys.platform == "win32" else " && "
    return shell.command("cd", cwd) + joint + resume
