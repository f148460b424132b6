"""`retain archive restore`."""

from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.options import Session
from retain.cli.views.restore_view import bring_back
from retain.workflows.archive import restore as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    session: Session,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Default: the newest that has it.")] = None,
    to: o.To = None,
    archive: o.Archive = None,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Bring back one session, ready to resume."""
    job, resume = workflow.prepare(open_folder(claude_dir, policy, must_exist=False), session, archive, run, to)
    bring_back(job, yes=yes, as_json=as_json, resume=resume)
