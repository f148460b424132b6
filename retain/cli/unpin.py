"""`retain unpin`."""

from retain.cli.ui import options
from retain.cli.ui.page import emit, tell
from retain.workflows import unpin as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    session: options.Session,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Let a pinned or restored session move again."""
    id = workflow.unpin(open_folder(claude_dir, policy), session)
    if as_json:
        emit(session=id, pinned=False)
    else:
        tell(f"Unpinned {id}. It moves by its age again.")
