"""`retain pin`."""

from retain.base import shell
from retain.cli.ui import options
from retain.cli.ui.page import emit, tell
from retain.housekeeping import pin as workflow
from retain.sessions import installed_agents


def command(
    session: options.Session,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Keep a session in place, with a copy in the archive."""
    folder = installed_agents.holding(installed_agents.open_first(claude_dir, policy, agent), session)
    id, in_place, warnings = workflow.pin(folder, session)
    if as_json:
        emit(session=id, pinned=True, in_place=in_place, warnings=warnings)
    elif in_place:
        apply = shell.command("retain", "apply", *folder.flags)
        tell(f"Pinned {id}. The client can still delete it, so the next `{apply}` copies it too.", warnings)
    else:
        tell(f"Pinned {id}. It is only in the archive, and `prune` now keeps it.", warnings)
