"""`retain schedule status`."""

from pathlib import Path

import typer

from retain.base import units
from retain.base.errors import FAILED
from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.housekeeping import space
from retain.schedule.run_log import LoggedRun
from retain.schedule.status import Health, schedule_health

_MOST_RUNS = 10


def command(as_json: options.Json = False) -> None:
    """Say whether the schedule is working. Exits 1 if it needs you."""
    health = schedule_health()
    runs = list(reversed(health.records))[:_MOST_RUNS]
    if as_json:
        emit(
            state=health.state,
            detail=health.detail,
            backend=health.schedule.job.backend if health.schedule else None,
            agents=[scope.policy.client.name for scope in health.schedule.approval.scopes] if health.schedule else [],
            last_run=runs[0] if runs else None,
            runs=runs,
        )
    else:
        _show(health, runs)
    raise typer.Exit(FAILED if health.needs_user else 0)


def _show(health: Health, runs: list[LoggedRun]) -> None:
    page = Page()
    facts = [("State", health.state)]
    if health.schedule:
        job = health.schedule.job
        facts.append(("When", f"{job.timing}, by {job.backend}"))
        facts.append(("For", ", ".join(scope.policy.client.title for scope in health.schedule.approval.scopes)))
    page.facts(facts)
    page.say(health.detail)
    if runs:
        page.gap()
        rows = [
            (units.when(run.at), run.outcome, f"{run.files:,}", units.size(run.freed_bytes), run.run or "")
            for run in runs
        ]
        page.table(rows, "llrrl", ("Time", "Outcome", "Files", "Freed", "Run"))
    if health.schedule and any(run.freed_bytes for run in runs):
        page.warnings(space.caveats(Path(health.schedule.approval.scope.claude_dir)))
    page.show()
