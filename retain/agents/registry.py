"""Choosing an agent."""

from collections.abc import Sequence
from pathlib import Path

from retain.agents.claude.agent import ClaudeCode
from retain.agents.codex.agent import Codex
from retain.agents.folders import ClientCommand
from retain.agents.gemini.agent import GeminiCli
from retain.agents.protocol import Agent, Resumable, Sweep
from retain.base import formats
from retain.base.errors import UsageError
from retain.base.printable import printable

AGENTS: dict[str, Agent] = {agent.name: agent for agent in (ClaudeCode(), Codex(), GeminiCli())}


class UnnamedClient(ClaudeCode):
    """The client of a policy that names no agent, and whose layout is not one that we know.

    Its files are read and protected as Claude Code's are. Nothing is promised of what the client itself does.
    """

    name = "unnamed"
    title = "The client"
    has_managed_stores = False

    def resume_commands(self, root: Path, resumable: Resumable) -> list[ClientCommand]:
        return []

    def sweep(self, root: Path, projects: Sequence[str]) -> Sweep | None:
        return None


_UNNAMED: Agent = UnnamedClient()


def named(name: str) -> Agent:
    return AGENTS.get(name, _UNNAMED)


def implied_by(policy_name: str, projects_folder: str) -> Agent:
    """The agent of a policy that names none. Stored manifests and approvals rely on these answers: never change one."""
    if projects_folder == "projects":
        return AGENTS["claude"]
    if (policy_name, projects_folder) == ("gemini-cli", "tmp"):
        return AGENTS["gemini"]
    return _UNNAMED


def chosen(name: str) -> Agent:
    """By the value of `--agent`. The name of its policy will do too."""
    wanted = name.strip().lower()
    for agent in AGENTS.values():
        if wanted in (agent.name, agent.policy_name):
            return agent
    raise UsageError(f"There is no agent '{printable(name)}'{formats.suggestion(wanted, list(AGENTS))}.")
