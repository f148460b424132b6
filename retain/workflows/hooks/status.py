"""`retain hooks status`."""

from pathlib import Path
from typing import NamedTuple

from retain.workflows.hooks.settings_file import Installed, read_scope


class HookStatus(NamedTuple):
    scopes: dict[str, Installed]  # "user" and "project"

    @property
    def installed(self) -> bool:
        return any(scope.hooks for scope in self.scopes.values())

    @property
    def problems(self) -> list[str]:
        """What keeps the hooks from running. With no hook installed, nothing does."""
        if not self.installed:
            return []
        return [problem for scope in self.scopes.values() for problem in scope.problems]


def hook_status(claude_dir: Path | None) -> HookStatus:
    return HookStatus({"user": read_scope(claude_dir, project=False), "project": read_scope(claude_dir, project=True)})
