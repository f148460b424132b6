"""`retain status`."""

from dataclasses import asdict
from typing import Annotated

import typer

from retain.agents.protocol import Sweep
from retain.cli.ui import options
from retain.cli.ui.page import RED, YELLOW, Page, bar, emit
from retain.cli.views import gauge_view, plan_view
from retain.system import units
from retain.workflows import status as workflow
from retain.workflows.status import Overview, ProjectUsage
from retain.workflows.steps.agent_folder import open_folder
from retain.workflows.steps.client_sweep import HORIZON_DAYS, SUGGESTED_DAYS, Forecast

_MOST_PROJECTS = 15


def command(
    every: Annotated[bool, typer.Option("--all", help="List every project, not only the largest.")] = False,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Show what is in the Claude folder."""
    seen = workflow.overview(open_folder(claude_dir, policy))
    if as_json:
        emit(
            claude_dir=seen.folder.root,
            archive=seen.folder.config.archive,
            older_than=seen.folder.policy.older_than,
            total=asdict(seen.total)["amounts"],
            projects=[{"folder": name, "path": p.path, **asdict(p)["amounts"]} for name, p in seen.projects.items()],
            bytes_by_age=seen.by_age,
            windows=[window._asdict() for window in seen.windows],
            stores=[gauge_view.report_json(report) for report in seen.stores],
            schedule={"state": seen.schedule.state, "detail": seen.schedule.detail},
            client_sweep=seen.forecast._asdict() if seen.forecast else None,
            warnings=seen.warnings,
        )
        return
    page = Page()
    if seen.destination:
        archive = plan_view.describe(seen.destination)
    elif seen.folder.config.archive:
        archive = f"{seen.folder.config.archive} (see the warning)"
    else:
        archive = "none; `retain init` sets one"
    page.facts(
        [
            ("Folder", str(seen.folder.root)),
            ("Window", units.age(seen.folder.policy.window)),
            ("Archive", archive),
        ]
    )
    _contents(page, seen, every)
    _memory(page, seen, every)
    page.heading(f"Schedule: {seen.schedule.state}")
    page.say(seen.schedule.detail)
    if seen.sweep and seen.forecast:
        _sweep(page, seen.sweep, seen.forecast)
    page.warnings(seen.warnings)
    page.show()


def _memory(page: Page, seen: Overview, every: bool) -> None:
    if not seen.stores:
        return
    page.heading("Memory")
    gauge_view.gauges(page, seen.stores if every else seen.stores[:_MOST_PROJECTS])
    if not every and len(seen.stores) > _MOST_PROJECTS:
        page.say(f"{len(seen.stores) - _MOST_PROJECTS} more (--all lists them)", indent="  ")
    for finding in (f for report in seen.stores for f in report.findings if f.rule == "store-emptied"):
        page.say(f"Error: {finding.subject}: {finding.message}", RED)
    if any(report.findings for report in seen.stores):
        page.say("For the findings:\n  retain memory check --all")


def _sweep(page: Page, sweep: Sweep, forecast: Forecast) -> None:
    page.heading(f"The client's own sweep: deletes for good after {forecast.days:g} days")
    if sweep.source:
        page.say(f"Set in {sweep.source}, for all projects.")
    else:
        page.say(f"That is the default of {sweep.setting}.")
    if forecast.first:
        unless = "before a run archives them" if forecast.scheduled else "unless you apply first"
        sessions = units.count(forecast.sessions, "session")
        page.say(f"It will take {sessions} {unless}, from {units.day(forecast.first)}.", YELLOW)
    elif forecast.scheduled:
        page.say("It takes no session before a run does.")
    else:
        page.say(f"It takes no session within {HORIZON_DAYS} days.")
    plans = ""
    if forecast.first_plan:
        plans = f": {units.count(forecast.plans, 'file')}, from {units.day(forecast.first_plan)}"
    page.say(f"It also takes {sweep.knowledge_folder}, which is knowledge and is not archived{plans}.")
    if not forecast.first and not forecast.first_plan:
        return
    if sweep.managed:
        page.say("Only an administrator can raise it. To keep copies:\n  retain init --copy-recent")
    elif sweep.by_project:
        page.say("To raise it, edit that file.")
    else:
        page.say(f"To raise it:\n  retain init --client-days {SUGGESTED_DAYS}")


def _contents(page: Page, seen: Overview, every: bool) -> None:
    def row(name: str, *projects: ProjectUsage) -> tuple[str, ...]:
        return name, *(units.size(sum(p.amounts[verdict].bytes for p in projects)) for verdict in seen.total.amounts)

    named = [(project.path or name or "(outside projects)", project) for name, project in seen.projects.items()]
    all_fit = len(named) <= _MOST_PROJECTS + 1  # a row for the rest would take as much room as the last project
    most = len(named) if every or all_fit else _MOST_PROJECTS
    rows = [row(name, project) for name, project in named[:most]]
    if rest := [project for _, project in named[most:]]:
        rows.append(row(f"{len(rest)} more (--all lists them)", *rest))
    rows += [row("Total", seen.total), ("Files", *(f"{amount.files:,}" for amount in seen.total.amounts.values()))]
    page.gap()
    page.table(rows, "<rrr", ("Project", "Byproduct", "Knowledge", "Unknown"))
    page.heading("Byproduct by age")
    largest = max(seen.by_age.values()) or 1
    page.table([(age, units.size(size), bar(size / largest, 30)) for age, size in seen.by_age.items()], "lrl")
    page.heading("What each window would free" + ("" if seen.destination else ", with an archive on another volume"))
    page.table(
        [(f"{w.days} days", f"{w.sessions:,}", units.size(w.bytes), units.size(w.freed_bytes)) for w in seen.windows],
        "lrrr",
        ("Window", "Sessions", "Moves", "Frees"),
    )
