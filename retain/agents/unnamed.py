"""The client of a policy that names no agent, and whose layout is not one that we know."""

from collections.abc import Sequence
from pathlib import Path

from retain.agents.claude.agent import ClaudeCode
from retain.agents.folders import ClientCommand
from retain.agents.protocol import Resumable, Sweep


class UnnamedClient(ClaudeCode):
    """Its files are read and protected as Claude Code's are. Nothing is promised of what the client itself does."""

    name = "unnamed"
    title = "The client"
    has_managed_stores = False

    def resume_commands(self, root: Path, resumable: Resumable) -> list[ClientCommand]:
        return []

    def sweep(self, root: Path, projects: Sequence[str]) -> Sweep | None:
        return None
