"""`retain unpin`."""

from retain.cli.ui import options
from retain.cli.ui.page import emit, tell
from retain.workflows import unpin as workflow
from retain.workflows.steps import installed_agents


def command(
    session: options.Session,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Let a pinned or restored session move again."""
    folder = installed_agents.holding(installed_agents.open_first(claude_dir, policy, agent), session)
    id = workflow.unpin(folder, session)
    if as_json:
        emit(session=id, pinned=False)
    else:
        tell(f"Unpinned {id}. It moves by its age again.")
