"""Which stores a command works on."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain import config, state
from retain.agents.claude import stores
from retain.config import Memory
from retain.errors import RetainError, UsageError
from retain.system import fs, own_folders, shell


class Stores(NamedTuple):
    """The Claude folder, as the memory commands see it."""

    claude_dir: Path
    settings: Memory
    projects: list[str]  # remembered

    def every_store(self) -> list[Path]:
        found: dict[Path, Path] = {}
        for path in [*map(identity, stores.every(self.claude_dir, self.projects)), *self.recorded()]:
            if not self._holds_more(path):
                found.setdefault(fs.real(path), path)
        return list(found.values())

    def recorded(self, *, alarmed: bool = False) -> list[Path]:
        """The stores of this Claude folder that history knows, less those that are gone with the user's consent."""
        if not os.path.exists(own_folders.history_dir()):
            return []
        from retain.memory.history import recorder

        found = []
        with recorder.opened(self.claude_dir) as (history, _, _):
            for branch in history.branches():
                with suppress(RetainError):  # the check of that store reports it
                    head = history.head(branch)
                    if head and head.meta.claude_dir == str(self.claude_dir):
                        wanted = head.meta.alarm or (not alarmed and history.files(head))
                        found += [Path(head.meta.store)] if wanted else []
        return found

    def to_accept(self, given: Path | None, every: bool) -> list[Path]:
        """With none named: this project's store, or from elsewhere the only one that has an alarm."""
        if given or every or (own := self.store(None)) in self.recorded():
            return self.chosen(given, every)
        from retain.memory.history import recorder
        from retain.memory.notes import store

        with recorder.opened(self.claude_dir) as history:
            alarmed = [path for path in self.recorded() if history.losses(store.read(path)).alarm]
        if len(alarmed) > 1:
            raise RetainError(f"{len(alarmed)} stores have an alarm. Name one with --store, or add --all.")
        return alarmed or [own]

    def command(self, name: str, store: Path, *words: str) -> str:
        return shell.command("retain", "memory", name, *words, "--store", store)

    def store(self, given: Path | None, cwd: Path | None = None, *, must_exist: bool = False) -> Path:
        """The given store, else that of the project. One that several links lead to is always known by the first."""
        path = identity(given or stores.of_project(self.claude_dir, cwd or Path.cwd()))
        if given and os.path.isfile(fs.extended(path)):
            path = path.parent
        if self._holds_more(path):
            raise RetainError(f"{path} holds the Claude folder or its transcripts. Name a memory folder with --store.")
        if must_exist and not fs.exists(path) and path not in self.recorded():
            raise RetainError(f"There is no store {path}. `retain memory check --all` lists the stores.")
        if path.is_relative_to(self.claude_dir / "projects") and not fs.is_link_at(path):
            return path
        linked = filter(fs.is_link_at, (folder / "memory" for folder in sorted(self.claude_dir.glob("projects/*"))))
        return next((identity(link) for link in linked if fs.real(link) == fs.real(path)), path)

    def chosen(self, given: Path | None, every: bool) -> list[Path]:
        if given and every:
            raise UsageError("Give --store or --all, not both.")
        return self.every_store() if every else [self.store(given, must_exist=bool(given))]

    def _holds_more(self, path: Path) -> bool:
        place = fs.real(path)
        return fs.real(self.claude_dir / "projects") == place or self.claude_dir.is_relative_to(place)


def identity(store: Path) -> Path:
    """The last part is not resolved, so that a store stays the same store when its link breaks."""
    path = fs.absolute(store)
    parent = fs.real(path.parent)
    return parent / fs.listed_name(parent, path.name)


def open_stores(claude_dir: Path | None) -> Stores:
    root = stores.claude_folder(claude_dir)
    return Stores(root, config.load().memory, state.load().of(root).projects)
