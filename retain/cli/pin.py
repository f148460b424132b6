"""`retain pin`."""

from retain.cli.ui import options
from retain.cli.ui.page import emit, tell
from retain.workflows import pin as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    session: options.Session,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Keep a session in place, with a copy in the archive."""
    id, in_place, warnings = workflow.pin(open_folder(claude_dir, policy), session)
    if as_json:
        emit(session=id, pinned=True, in_place=in_place, warnings=warnings)
    elif in_place:
        tell(
            f"Pinned {id}. The client's own sweep can still delete it, so the next `retain apply` copies it too.",
            warnings,
        )
    else:
        tell(f"Pinned {id}. It is only in the archive, and `prune` now keeps it.", warnings)
