"""`retain archive restore`."""

from typing import Annotated

import typer

from retain.cli.ui import options
from retain.cli.views.restore_view import bring_back
from retain.workflows.archive import restore as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    session: options.Session,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Default: the newest that has it.")] = None,
    to: options.To = None,
    archive: options.Archive = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Bring back one session, ready to resume."""
    job, resume = workflow.prepare(open_folder(claude_dir, policy, must_exist=False), session, archive, run, to)
    bring_back(job, yes=yes, as_json=as_json, resume=resume)
