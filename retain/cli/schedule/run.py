"""`retain schedule run`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.apply import result_json
from retain.cli.ui import options as o
from retain.cli.ui import progress
from retain.cli.ui.page import emit, tell
from retain.system import own_folders
from retain.workflows.schedule.run import run

OwnFolder = Annotated[Path | None, typer.Option(hidden=True)]


def command(config_dir: OwnFolder = None, data_dir: OwnFolder = None, as_json: o.Json = False) -> None:
    """Apply what was approved. The scheduler calls this."""
    own_folders.use(config_dir, data_dir)
    with progress.working("Moving", 0) as (stop, advance):
        outcome = run(data_dir is not None, stop, advance)
    if as_json:
        emit(**result_json(outcome.proposal, outcome.applied), outcome=outcome.record.outcome)
    else:
        run_id = f" Run {outcome.record.run}." if outcome.applied else ""
        tell(
            outcome.record.detail + run_id,
            outcome.proposal.warnings + (outcome.applied.warnings if outcome.applied else []),
        )
    raise typer.Exit(outcome.applied.exit_code if outcome.applied else 0)
