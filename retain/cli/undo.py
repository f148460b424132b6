"""`retain undo`."""

from typing import Annotated

import typer

from retain.base.errors import UsageError
from retain.cli.ui import options, progress
from retain.cli.views.restore_view import bring_back
from retain.housekeeping import restore
from retain.housekeeping import undo as workflow
from retain.housekeeping.after_restore import Times
from retain.sessions.agent_folder import open_folder


def command(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN|MANIFEST]", help="A run id or a manifest. Default: the last run.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="All that any run moved, each in its newest state.")] = False,
    touch: Annotated[
        bool | None,
        typer.Option(
            "--touch/--no-touch",
            help="Give fresh times to all files, or to none. Default: to those that the client would delete as old.",
            show_default=False,
        ),
    ] = None,
    to: options.To = None,
    archive: options.Archive = None,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Bring back what a run moved, or what all runs did."""
    if every and run:
        raise UsageError("Give a run or --all, and not both.")
    times = {True: Times.FRESH, False: Times.OLD, None: Times.FRESH_IF_SWEPT}[touch]
    folder = open_folder(claude_dir, policy, agent, must_exist=False)
    with progress.waiting("Reading the archive"):
        if every:
            job = restore.all_moved(folder, archive, to, times)
        else:
            job = workflow.prepare(folder, run, archive, to, times)
    bring_back(job, yes=yes, as_json=as_json, mention_others=run is None)
