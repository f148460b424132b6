"""Which stores a command works on."""

import os
from pathlib import Path
from typing import NamedTuple

from retain import config, fs, state
from retain.claude import stores
from retain.config import Memory
from retain.errors import RetainError, UsageError


class Home(NamedTuple):
    """The Claude folder, as the memory commands see it."""

    claude_dir: Path
    settings: Memory
    projects: list[str]  # remembered

    def every_store(self) -> list[Path]:
        found: dict[Path, Path] = {}
        for path in map(identity, stores.every(self.claude_dir, self.projects)):
            if not self._holds_more(path):
                found.setdefault(fs.real(path), path)
        return list(found.values())

    def store(self, given: Path | None, cwd: Path | None = None) -> Path:
        """The given store, else that of the project. One that several links lead to is always known by the first."""
        path = identity(given or stores.of_project(self.claude_dir, cwd or Path.cwd()))
        if given and os.path.isfile(path):
            path = path.parent
        if self._holds_more(path):
            raise RetainError(f"{path} holds the Claude folder or its transcripts. Name a memory folder with --store.")
        linked = (link for link in sorted(self.claude_dir.glob("projects/*/memory")) if os.path.islink(link))
        is_plain = path.is_relative_to(self.claude_dir / "projects") and not os.path.islink(path)
        return path if is_plain else next((identity(link) for link in linked if fs.real(link) == fs.real(path)), path)

    def chosen(self, given: Path | None, every: bool) -> list[Path]:
        if given and every:
            raise UsageError("Give --store or --all, not both.")
        return self.every_store() if every else [self.store(given)]

    def _holds_more(self, path: Path) -> bool:
        place = fs.real(path)
        return fs.real(self.claude_dir / "projects") == place or self.claude_dir.is_relative_to(place)


def identity(store: Path) -> Path:
    """The last part is not resolved, so that a store stays the same store when its link breaks."""
    path = fs.absolute(store)
    return fs.real(path.parent) / path.name


def open_home(claude_dir: Path | None) -> Home:
    root = fs.real(claude_dir) if claude_dir else stores.default_claude_dir()
    return Home(root, config.load().memory, state.load().of(root).projects)
