"""`retain archive prune`."""

from typing import Annotated

import typer

from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.errors import FAILED, PARTIAL
from retain.system import fs, units
from retain.workflows.archive import prune as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="By the date of the run, not of its sessions.")],
    archive: options.Archive = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Send whole old runs to the system trash."""
    job = workflow.prepare(open_folder(None, must_exist=False), archive, older_than)
    page = _terms(job)
    gone: list[str] = []
    problems: list[str] = []
    if job.runs:
        question = f"Send {units.count(len(job.runs), 'run')} ({units.size(job.size)}) to the trash?"
        consent.require(page, f"{question} These may be the only copies of their sessions.", yes=yes, as_json=as_json)
        gone, problems = workflow.carry_out(job)
    if as_json:
        kept = [{"run": run.id, "why": why} for run, why in job.spared]
        emit(pruned=gone, kept=kept, warnings=job.problems + problems)
    elif job.runs:
        space = " The space returns when the trash is emptied." if gone else ""
        tell(f"Sent {units.count(len(gone), 'run')} to the trash.{space}", problems)
    else:
        page.show()
    if problems:
        raise typer.Exit(PARTIAL if gone else FAILED)


def _terms(job: workflow.Pruning) -> Page:
    page = Page()
    page.facts([("Archive", fs.plain(job.archive.root)), ("Cutoff", f"runs made before {units.iso(job.cutoff)}")])
    page.heading(f"To the trash: {units.count(len(job.runs), 'run')}" if job.runs else "No run to prune.")
    rows = [
        (run.id, units.day(run.manifest.started), units.count(len(run.manifest.sessions), "session"))
        for run in job.runs
    ]
    page.table(rows, "llr")
    if job.spared:
        page.heading("Old enough, but kept")
    for run, why in job.spared:
        page.say(f"{run.id}: {why}", indent="  ", hanging="  ")
    page.warnings(job.problems)
    return page
