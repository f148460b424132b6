"""`retain schedule`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from retain.classify.policy import BYPRODUCT
from retain.cli import applying, consent, progress
from retain.cli import options as o
from retain.cli.page import Page, emit, tell
from retain.errors import FAILED
from retain.retention.standing_approval import Standing
from retain.schedule import backends
from retain.system import machine, own_folders, units
from retain.workflows import schedule_health, scheduling, unattended
from retain.workflows.folder import open_folder
from retain.workflows.scheduling import Installation

Backend = Annotated[str | None, typer.Option(metavar="NAME", help="systemd, launchd, schtasks or cron.")]
OwnFolder = Annotated[Path | None, typer.Option(hidden=True)]


def install(
    at: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="Local time. Default: as installed, else 12:30.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="AGE", help="1h to 12h, 1d or 1w. Default: as installed, else 1d.")
    ] = None,
    backend: Backend = None,
    show: Annotated[bool, typer.Option("--print", help="Only show the unit, plist, XML or cron line.")] = False,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Approve unattended runs, and set up the system's scheduler."""
    job = scheduling.job_for(backend, at, every)
    texts = backends.scheduler(job.backend).render(job)
    if show:
        if as_json:
            emit(backend=job.backend, files=texts)
        else:
            sys.stdout.write(
                "\n".join((f"# {name}\n" if len(texts) > 1 else "") + text for name, text in texts.items())
            )
        return
    plan = scheduling.prepare(open_folder(claude_dir, policy), job)
    warnings: list[str] = []
    if changed := not plan.is_in_place:
        page = _terms(plan)
        question = f"Let {job.backend} move these byproducts to this archive {job.timing}, without asking again?"
        how = consent.require(page, question, yes=yes, as_json=as_json)
        approval = Standing(machine.user_at_host(), units.now(), how, f"{page.text}\n{question}", plan.scope)
        warnings = scheduling.install(plan, approval)
    if as_json:
        emit(backend=job.backend, changed=changed, differences=plan.changes, warnings=warnings)
    else:
        done = "Installed" if changed else "Nothing to change: it is installed"
        tell(f"{done}, and runs {job.timing}. To see that it works:\n  retain schedule status", warnings)


def _terms(plan: Installation) -> Page:
    page, scope, policy = Page(), plan.scope, plan.scope.policy
    rules = {name: rule for name, rule in policy.rules.items() if rule.verdict == BYPRODUCT}
    own = {name: rule.older_than for name, rule in rules.items()} | {
        n: p.older_than for n, p in policy.projects.items()
    }
    windows = [f"{name}: {units.age(units.parse_window(text))}" for name, text in own.items() if text]
    page.facts(
        [
            ("When", f"{plan.job.timing}, by {plan.job.backend}"),
            ("Folder", scope.claude_dir),
            ("Archive", scope.archive + (" (compressed)" if scope.compress else "")),
            ("Window", "; ".join([units.age(policy.window), *windows])),
        ]
    )
    page.heading("Unattended runs may move only what these rules name")
    page.table(
        [(name * (not n), pattern) for name, rule in rules.items() for n, pattern in enumerate(rule.patterns)], "ll"
    )
    page.say("They never move knowledge or unknown files, and never prune.")
    if plan.changes:
        page.heading("Beyond the earlier approval")
    for change in plan.changes:
        page.say(f"- {change}", indent="  ", hanging="  ")
    return page


def status(as_json: o.Json = False) -> None:
    """Say whether the schedule is working. Exits 1 if it needs you."""
    health = schedule_health.health()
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


def run(config_dir: OwnFolder = None, data_dir: OwnFolder = None, as_json: o.Json = False) -> None:
    """Apply what was approved. The scheduler calls this."""
    own_folders.use(config_dir, data_dir)
    with progress.working("Moving", 0) as (stop, advance):
        outcome = unattended.run(data_dir is not None, stop, advance)
    if as_json:
        emit(**applying.result_json(outcome.proposal, outcome.applied), outcome=outcome.record.outcome)
    else:
        run_id = f" Run {outcome.record.run}." if outcome.applied else ""
        tell(
            outcome.record.detail + run_id,
            outcome.proposal.warnings + (outcome.applied.warnings if outcome.applied else []),
        )
    raise typer.Exit(outcome.applied.exit_code if outcome.applied else 0)


def remove(backend: Backend = None, yes: o.Yes = False, as_json: o.Json = False) -> None:
    """Take away the job and its approval."""
    job = scheduling.removable(backend)
    if job:
        question = f"Remove retain's {job.backend} job and its approval? The archive stays."
        consent.require(Page(), question, yes=yes, as_json=as_json)
        scheduling.remove(job)
    if as_json:
        emit(removed=bool(job))
    else:
        tell(f"Removed the {job.backend} job and its approval." if job else "No schedule is installed.")
