"""`retain schedule run`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.base import own_folders
from retain.cli.ui import consent, options, progress
from retain.cli.ui.page import emit, tell
from retain.cli.views.plan_view import apply_json
from retain.schedule import run as workflow

OwnFolder = Annotated[Path | None, typer.Option(hidden=True)]


def command(config_dir: OwnFolder = None, data_dir: OwnFolder = None, as_json: options.Json = False) -> None:
    """Apply what was approved. The scheduler calls this."""
    own_folders.use(config_dir, data_dir)
    with progress.working("Moving", 0) as (stop, advance), progress.waiting("Running"):
        by_scheduler = data_dir is not None  # only the installed job names our folders
        outcome = workflow.run(stop, advance, by_scheduler=by_scheduler, typed=consent.can_ask(as_json=False))
    if as_json:
        of_agents = [apply_json(part.proposal, part.applied) for part in outcome.parts]
        emit(**of_agents[0], outcome=outcome.record.outcome, detail=outcome.record.detail, agents=of_agents)
    else:
        made = [(part.record.run, part.scope.policy.client.title) for part in outcome.parts if part.record.run]
        runs = "".join(
            f"\nRun {run} is of {title}." if len(outcome.parts) > 1 else f" Run {run}." for run, title in made
        )
        warnings = [line for part in outcome.parts for line in part.proposal.warnings]
        warnings += [line for part in outcome.parts if part.applied for line in part.applied.warnings]
        tell(outcome.record.detail + runs, list(dict.fromkeys(warnings)))
    raise typer.Exit(outcome.exit_code)
