"""`retain schedule install`."""

import sys
from typing import Annotated

import typer

from retain.cli.ui import consent, options
from retain.cli.ui.page import emit, tell
from retain.cli.views import schedule_view
from retain.schedule import backends, installed
from retain.schedule import install as workflow
from retain.sessions import installed_agents


def command(
    at: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="Local time. Default: as installed, else 12:30.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="AGE", help="1h to 12h, 1d or 1w. Default: as installed, else 1d.")
    ] = None,
    backend: options.Backend = None,
    show: Annotated[bool, typer.Option("--print", help="Only show the unit, plist, XML or cron line.")] = False,
    agent: options.Agent = None,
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
    plan = workflow.prepare(installed_agents.open_first(claude_dir, policy, agent), job)
    warnings: list[str] = []
    changed = not plan.is_in_place
    if changed:
        page = schedule_view.terms(plan)
        how = consent.require(page, schedule_view.question(plan), yes=yes, as_json=as_json)
        warnings = workflow.install(plan, schedule_view.approval(plan, page, how))
    if as_json:
        emit(
            backend=job.backend,
            agents=[scope.policy.client.name for scope in plan.scopes],
            changed=changed,
            differences=plan.changes,
            warnings=warnings,
        )
    else:
        done = "Installed" if changed else "Nothing to change: it is installed"
        tell(f"{done}, and runs {job.timing}. To see that it works:\n  retain schedule status", warnings)
