"""Which stores a command works on."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain import config, state
from retain.agents.claude import paths, store_layout
from retain.agents.claude import stores as client_stores
from retain.agents.claude.loader import Cap
from retain.config import Memory
from retain.errors import RetainError, UsageError
from retain.system import fs, own_folders, shell
from retain.system.printable import printable


class Stores(NamedTuple):
    """The Claude folder, as the memory commands see it."""

    claude_dir: Path
    settings: Memory
    projects: list[str]  # the project paths that retain remembers

    @property
    def cap(self) -> Cap:
        return Cap.of(self.settings)

    def every_store(self) -> list[Path]:
        """Those on the disk, and those that only the history still knows. One with several links comes once."""
        on_disk = map(identity, client_stores.every(self.claude_dir, self.projects))
        found: dict[Path, Path] = {}
        for path in dict.fromkeys([*on_disk, *self.recorded()]):
            if not store_layout.holds_transcripts(self.claude_dir, path):
                found.setdefault(fs.real(path), path)
        return list(found.values())

    def recorded(self, *, only_alarmed: bool = False) -> list[Path]:
        """The stores of this Claude folder that the history knows, less those that are gone with the user's consent."""
        if not os.path.exists(own_folders.history_dir()):
            return []
        from retain.memory.history import recorder as recording  # late, since dulwich is slow to load

        found = []
        with recording.opened(self.claude_dir) as recorder:
            history = recorder.history
            for branch in history.branches():
                with suppress(RetainError):  # the check of that store reports the damage
                    head = history.head(branch)
                    if not head or head.meta.claude_dir != str(self.claude_dir):
                        continue
                    if head.meta.alarm or (not only_alarmed and history.files(head)):
                        found.append(Path(head.meta.store))
        return found

    def command(self, name: str, store: Path, *options: str, notes: list[str] | None = None) -> str:
        """A memory command that works on this store from any folder."""
        return shell.command("retain", "memory", name, *shell.operands(*notes or []), *options, "--store", store)

    def store(self, given: Path | None, cwd: Path | None = None, *, must_exist: bool = False) -> Path:
        """The given store, or else the project's."""
        path = identity(given or client_stores.of_project(self.claude_dir, cwd or fs.current_folder()))
        if given and os.path.isfile(fs.extended(path)):
            path = path.parent
        if store_layout.holds_transcripts(self.claude_dir, path):
            raise RetainError(
                f"{printable(path)} holds the Claude folder or its transcripts. Name a memory folder with --store."
            )
        if must_exist and not fs.exists(path) and path not in self.recorded():
            raise RetainError(f"There is no store {printable(path)}. `retain memory check --all` lists the stores.")
        return self._by_first_link(path)

    def chosen(self, given: Path | None, every: bool) -> list[Path]:
        if given and every:
            raise UsageError("Give --store or --all, not both.")
        return self.every_store() if every else [self.store(given, must_exist=bool(given))]

    def holding(self, folder: Path) -> Path | None:
        """The store that a real folder is, or lies in."""
        stores = self.every_store()
        with suppress(RetainError):
            stores.append(self.store(None))
        known = {fs.real(store): store for store in reversed(stores)}
        for place in (folder, *folder.parents):
            if place in known or store_layout.looks_like_a_store(place):
                return known.get(place, place)
        return None

    def project_paths(self, store: Path) -> list[str]:
        """The folders whose sessions load this store, as far as they are known. They need not exist any more."""
        if not store_layout.is_project_store(store):
            return []
        return client_stores.project_paths(store.parent, self.projects)

    def skill_file(self, store: Path, skill: str) -> Path:
        """A procedure in a project's store becomes that project's skill, where the project's folder is known."""
        if self.store(None) == store:
            project: Path | None = paths.main_root(fs.real(fs.current_folder()))
        else:
            project = next((Path(path) for path in self.project_paths(store) if os.path.isdir(path)), None)
        return store_layout.skill_file(self.claude_dir, project, skill)

    def _by_first_link(self, store: Path) -> Path:
        """A store that several links lead to has one history, under the first of them."""
        if store_layout.is_among_projects(self.claude_dir, store) and not fs.is_link_at(store):
            return store
        links = store_layout.linked_stores(self.claude_dir)
        return next((identity(link) for link in links if fs.real(link) == fs.real(store)), store)


def identity(store: Path) -> Path:
    """The last part is not resolved, so that a store stays the same store when its link breaks."""
    path = fs.absolute(store)
    parent = fs.real(path.parent)
    return parent / fs.listed_name(parent, path.name)


def open_stores(claude_dir: Path | None) -> Stores:
    root = client_stores.claude_folder(claude_dir)
    return Stores(root, config.load().memory, state.load().of(root).projects)
