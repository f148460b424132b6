"""One line of the checklist."""

from typing import NamedTuple

from retain.base import shell
from retain.sessions.agent_folder import AgentFolder

ARCHIVE = "archive"
SECOND_DISK = "second-disk"
REPLICA = "replica"
COPIES = "copies"
CLIENT_SWEEP = "client-sweep"
SCHEDULE = "schedule"
HOOKS = "hooks"
HISTORY = "history"
MEMORY = "memory"


class Check(NamedTuple):
    check: str
    ok: bool | None  # None where it cannot be known
    why: str  # in whole sentences
    fix: str | None = None  # a command to paste; None where no command mends it, and `why` says what does


def init_command(folder: AgentFolder, *flags: str) -> str:
    """With no flags, this is the guided set-up."""
    return shell.command("retain", "init", *folder.flags, *flags)


def folder_flags(folder: AgentFolder) -> list[str]:
    """What the commands for hooks and memory need, to work on the same folder. They take no --policy."""
    flags = (
        ["--claude-dir", str(folder.root)]
        if folder.chosen_dir or (folder.chosen_policy and not folder.chosen_agent)
        else []
    )
    return flags if folder.agent.has_managed_stores else [*flags, "--agent", folder.agent.name]
