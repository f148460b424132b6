"""`retain unpin`."""

from typing import Annotated

import typer

from retain.base import shell
from retain.base.errors import UsageError
from retain.cli.ui import options
from retain.cli.ui.page import emit, tell
from retain.housekeeping import pin as workflow
from retain.sessions import installed_agents
from retain.sessions.agent_folder import AgentFolder


def command(
    session: Annotated[
        str | None, typer.Argument(metavar="[SESSION]", help="A session id, or the start of one.")
    ] = None,
    restored: Annotated[bool, typer.Option("--restored", help="All that was restored lately. Pins stay.")] = False,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Let a pinned or restored session move again."""
    if restored == (session is not None):
        raise UsageError("Name one session, or give --restored for all that were restored lately.")
    folder = installed_agents.open_first(claude_dir, policy, agent)
    if session is None:
        _end_holds(folder, as_json=as_json)
        return
    folder = installed_agents.holding(folder, session)
    id = workflow.unpin(folder, session)
    if as_json:
        emit(session=id, pinned=False)
    else:
        tell(f"Unpinned {id}. It moves by its age again.")


def _end_holds(folder: AgentFolder, *, as_json: bool) -> None:
    released = workflow.end_holds(folder)
    if as_json:
        emit(released=released)
    elif released:
        plan = shell.command("retain", "plan", *folder.flags)
        tell(f"What was restored moves by its age again. To see what would move:\n  {plan}")
    else:
        tell("Nothing is held after a restore.")
