"""`retain archive restore`."""

from typing import Annotated

import typer

from retain.archive.copies import stored
from retain.base.errors import UsageError
from retain.cli.ui import options, progress
from retain.cli.ui.page import emit, tell
from retain.cli.views.restore_view import bring_back
from retain.housekeeping import restore as workflow
from retain.sessions.agent_folder import open_folder


def command(
    name: Annotated[
        str | None,
        typer.Argument(metavar="SESSION|PATH", help="A session id or the start of one, or a file such as plans/a.md."),
    ] = None,
    vanished: Annotated[
        bool, typer.Option("--vanished", help="All that has a copy, and that something else has deleted.")
    ] = False,
    project: Annotated[
        list[str] | None, typer.Option("--project", metavar="P", help="Every session of this project, by path or name.")
    ] = None,
    earlier: Annotated[
        int, typer.Option(min=0, metavar="N", help="N versions back, if it was rewritten.", show_default=False)
    ] = 0,
    sha256: Annotated[
        str | None, typer.Option("--sha256", metavar="START", help="The version with this hash, as an alarm gives it.")
    ] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Default: the newest that has it.")] = None,
    to: options.To = None,
    archive: options.Archive = None,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Bring back a session, a project's sessions, or a copied file."""
    if sha256 is not None and (name is None or earlier or not sha256):
        raise UsageError("--sha256 takes the start of a hash, with a session or a file and no --earlier.")
    if project and (vanished or name is not None or earlier):
        raise UsageError("--project takes no session, no --vanished and no --earlier.")
    if vanished and (name is not None or earlier or (run and not run.startswith(f"{stored.FOLDER}/"))):
        raise UsageError("--vanished takes no session and no --earlier, and --run only with the id of some copies.")
    if not vanished and not project and name is None:
        raise UsageError(
            "Name a session or a file, or give --project or --vanished. `retain archive list --sessions` lists them."
        )
    folder, request = (
        open_folder(claude_dir, policy, agent, must_exist=False),
        workflow.RestoreOptions(archive, run, to, earlier, sha256),
    )
    if project:
        with progress.waiting("Reading the archive"):
            job = workflow.prepare_project(folder, options.project_names(project), request)
        bring_back(job, yes=yes, as_json=as_json, mention_others=True)
    if name is not None:
        with progress.waiting("Reading the archive"):
            job, resume = workflow.prepare(folder, name, request)
        bring_back(job, yes=yes, as_json=as_json, resume=resume)
    with progress.waiting("Reading the archive"):
        everything, elsewhere = workflow.prepare_vanished(folder, request)
    if everything:
        bring_back(everything, yes=yes, as_json=as_json)
    elif as_json:
        emit(
            run=None,
            into=folder.root,
            restored=0,
            present=0,
            problems=[],
            held_until=None,
            resume_command=None,
            warnings=elsewhere,
        )
    else:
        tell("\n".join(["Nothing to restore: no file that was copied from this folder is missing.", *elsewhere]))
