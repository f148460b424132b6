"""`retain undo`."""

from typing import Annotated

import typer

from retain.cli.ui import options, progress
from retain.cli.views.restore_view import bring_back
from retain.workflows import undo as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN|MANIFEST]", help="A run id or a manifest. Default: the last run.")
    ] = None,
    touch: Annotated[
        bool, typer.Option("--touch", help="Give fresh times, so Claude Code's sweep leaves them.")
    ] = False,
    to: options.To = None,
    archive: options.Archive = None,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Bring back what a run moved."""
    with progress.waiting("Reading the archive"):
        job = workflow.prepare(open_folder(claude_dir, policy, agent, must_exist=False), run, archive, to, touch)
    bring_back(job, yes=yes, as_json=as_json, mention_others=run is None)
