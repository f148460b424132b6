"""`retain archive list`."""

from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.cli.views.run_view import run_json, session_table
from retain.system import units
from retain.workflows.archive import list as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    sessions: Annotated[bool, typer.Option("--sessions", help="List the sessions of all runs.")] = False,
    archive: o.Archive = None,
    as_json: o.Json = False,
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
        session_table(page, list({s.id: s for run in reversed(found.runs) for s in run.manifest.sessions}.values()))
    else:
        rows = [
            (run.id, units.day(record.started), f"{len(record.sessions):,}", f"{len(record.files):,}",
             units.size(sum(entry.size for entry in record.files)), record.state)
            for run in found.runs
            if (record := run.manifest)
        ]  # fmt: skip
        page.table(rows, "llrrrl", ("Run", "Date", "Sessions", "Files", "Size", "State"))
        page.gap()
        page.say("`retain archive show RUN` gives a run's approval and sessions; --sessions lists them all.")
    page.warnings(found.problems)
    page.show()
