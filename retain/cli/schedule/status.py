"""`retain schedule status`."""

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.errors import FAILED
from retain.system import units
from retain.workflows.schedule.status import schedule_health


def command(as_json: o.Json = False) -> None:
    """Say whether the schedule is working. Exits 1 if it needs you."""
    health = schedule_health()
    job, runs = health.schedule.job if health.schedule else None, health.records[:-11:-1]
    if as_json:
        last = runs[0] if runs else None
        emit(state=health.state, detail=health.detail, backend=job and job.backend, last_run=last, runs=runs)
    else:
        page = Page()
        page.facts([("State", health.state), *([("When", f"{job.timing}, by {job.backend}")] if job else [])])
        page.say(health.detail)
        if runs:
            page.gap()
            rows = [(units.when(r.at), r.outcome, f"{r.files:,}", units.size(r.freed_bytes), r.run or "") for r in runs]
            page.table(rows, "llrrl", ("Time", "Outcome", "Files", "Freed", "Run"))
        page.show()
    raise typer.Exit(FAILED if health.needs_user else 0)
