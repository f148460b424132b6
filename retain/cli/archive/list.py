"""`retain archive list`."""

from typing import Annotated

import typer

from retain.archive.runs import Run
from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.cli.views.run_view import run_json, session_table
from retain.system import units
from retain.workflows.archive import list as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    sessions: Annotated[bool, typer.Option("--sessions", help="List the sessions of all runs.")] = False,
    archive: options.Archive = None,
    as_json: options.Json = False,
) -> None:
    """List the runs, newest first."""
    found = workflow.find_runs(open_folder(None, must_exist=False), archive)
    if as_json:
        emit(runs=[{**run_json(run), "sessions": run.manifest.sessions} for run in found.runs], warnings=found.problems)
        return
    page = Page()
    if not found.runs:
        page.say("The archive has no runs yet. `retain apply` makes one.")
    elif sessions:
        # Of a session that is in several runs, the newest record is shown.
        by_id = {session.id: session for run in reversed(found.runs) for session in run.manifest.sessions}
        session_table(page, list(by_id.values()))
    else:
        page.table(list(map(_row, found.runs)), "llrrrl", ("Run", "Date", "Sessions", "Files", "Size", "State"))
        page.gap()
        page.say("`retain archive show RUN` gives a run's approval and sessions; --sessions lists them all.")
    page.warnings(found.problems)
    page.show()


def _row(run: Run) -> tuple[str, ...]:
    record = run.manifest
    size = units.size(sum(entry.size for entry in record.files))
    return run.id, units.day(record.started), f"{len(record.sessions):,}", f"{len(record.files):,}", size, record.state
