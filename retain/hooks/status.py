"""`retain hooks status`."""

import os
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import stores
from retain.base.errors import RetainError
from retain.hooks.evidence import Evidence, judge
from retain.hooks.settings_file import Installed, read_scope
from retain.sessions.agent_folder import open_folder


class HookStatus(NamedTuple):
    scopes: dict[str, Installed]  # "user" and "project"
    evidence: Evidence

    @property
    def installed(self) -> bool:
        return any(scope.hooks for scope in self.scopes.values())

    @property
    def problems(self) -> list[str]:
        """What keeps the hooks from running. With no hook installed, nothing does."""
        if not self.installed:
            return []
        return list(dict.fromkeys(problem for scope in self.scopes.values() for problem in scope.problems))

    @property
    def cannot_run(self) -> bool:
        have_failed = self.installed and self.evidence.ok is False and not self.evidence.only_incomplete
        return have_failed or bool(self.problems)


def hook_status(claude_dir: Path | None) -> HookStatus:
    scopes = {"user": read_scope(claude_dir, project=False), "project": read_scope(claude_dir, project=True)}
    root = stores.claude_folder(claude_dir)
    return HookStatus(scopes, _evidence(root))


def _evidence(root: Path) -> Evidence:
    if not os.path.isdir(root):
        return judge(root, [])
    try:
        # Hooks are Claude Code's, whichever policy is configured.
        sessions = open_folder(root, "claude-code").survey().sessions
    except RetainError as error:
        without_sessions = judge(root, [])
        if without_sessions.ok is False:
            return without_sessions
        return Evidence(None, f"The sessions cannot be read. {error}")
    return judge(root, sessions)
