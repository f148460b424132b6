"""`retain archive restore`: one session, ready to resume."""

import os
import sys
from pathlib import Path

from retain.agents.claude import stores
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
    holders = [(run, entries) for run in found.runs if (entries := [e for e in run.manifest.files if e.session == id])]
    with_transcript = [(run, entries) for run, entries in holders if entries[-1].role == TRANSCRIPT]
    run, entries = (with_transcript or holders)[0]
    seen = {entry.path for entry in entries}
    for other, listed in holders:
        if more := {entry.path for entry in listed} - seen:
            seen |= more
            command = shell.command("retain", "archive", "restore", id, "--run", other.id, *folder.flags)
            warnings.append(f"Run {other.id} has {units.count(len(more), 'more file')} of this session:\n  {command}")
    job = for_entries(folder, run, entries, to, True, warnings + found.problems)
    if not with_transcript or not folder.is_claude_code:
        return job, None
    cwd = next((session.cwd for session in run.manifest.sessions if session.id == id), None)
    resume = shell.command("claude", "--resume", id)
    if sys.platform != "win32" and job.target.root != stores.claude_folder():
        resume = f"CLAUDE_CONFIG_DIR={shell.quote(job.target.root)} {resume}"
    if cwd and os.path.isdir(cwd):
        # cmd and Windows PowerShell share no way to join two commands.
        resume = shell.command("cd", cwd) + ("\n  " if sys.platform == "win32" else " && ") + resume
    return job, resume
