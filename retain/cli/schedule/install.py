"""`retain schedule install`."""

import sys
from typing import Annotated

import typer

from retain.classify.policy import BYPRODUCT
from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.retention.standing_approval import Standing
from retain.schedule import backends
from retain.system import machine, units
from retain.workflows.schedule import install as workflow
from retain.workflows.schedule import installed
from retain.workflows.schedule.install import Installation
from retain.workflows.steps.agent_folder import open_folder


def command(
    at: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="Local time. Default: as installed, else 12:30.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="AGE", help="1h to 12h, 1d or 1w. Default: as installed, else 1d.")
    ] = None,
    backend: options.Backend = None,
    show: Annotated[bool, typer.Option("--print", help="Only show the unit, plist, XML or cron line.")] = False,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Approve unattended runs, and set up the system's scheduler."""
    job = installed.job_for(backend, at, every)
    texts = backends.scheduler(job.backend).render(job)
    if show:
        if as_json:
            emit(backend=job.backend, files=texts)
        elif len(texts) > 1:
            sys.stdout.write("\n".join(f"# {name}\n{text}" for name, text in texts.items()))
        else:
            sys.stdout.write("".join(texts.values()))
        return
    plan = workflow.prepare(open_folder(claude_dir, policy), job)
    warnings: list[str] = []
    changed = not plan.is_in_place
    if changed:
        page = _terms(plan)
        question = f"Let {job.backend} move these byproducts to this archive {job.timing}, without asking again?"
        how = consent.require(page, question, yes=yes, as_json=as_json)
        approval = Standing(machine.user_at_host(), units.now(), how, f"{page.text}\n{question}", plan.scope)
        warnings = workflow.install(plan, approval)
    if as_json:
        emit(backend=job.backend, changed=changed, differences=plan.changes, warnings=warnings)
    else:
        done = "Installed" if changed else "Nothing to change: it is installed"
        tell(f"{done}, and runs {job.timing}. To see that it works:\n  retain schedule status", warnings)


def _terms(plan: Installation) -> Page:
    page, scope, policy = Page(), plan.scope, plan.scope.policy
    rules = {name: rule for name, rule in policy.rules.items() if rule.verdict == BYPRODUCT}
    own_windows = {name: rule.older_than for name, rule in rules.items()}
    own_windows |= {name: project.older_than for name, project in policy.projects.items()}
    windows = [f"{name}: {units.age(units.parse_window(text))}" for name, text in own_windows.items() if text]
    page.facts(
        [
            ("When", f"{plan.job.timing}, by {plan.job.backend}"),
            ("Folder", scope.claude_dir),
            ("Archive", scope.archive + (" (compressed)" if scope.compress else "")),
            ("Window", "; ".join([units.age(policy.window), *windows])),
        ]
    )
    page.heading("Unattended runs may move only what these rules name")
    rows = []
    for name, rule in rules.items():
        first, *others = rule.patterns
        rows.append((name, first))
        rows += [("", pattern) for pattern in others]
    page.table(rows, "ll")
    page.say("They never move knowledge or unknown files, and never prune.")
    if plan.changes:
        page.heading("Beyond the earlier approval")
    for change in plan.changes:
        page.say(f"- {change}", indent="  ", hanging="  ")
    return page
