"""The instructions and memories of a client other than Claude Code. They get a history and the alarms, and no more."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from retain import config
from retain.agents import registry
from retain.agents.protocol import Agent
from retain.config import Memory
from retain.errors import RetainError, UsageError
from retain.system import fs, recorded_paths
from retain.system.printable import printable
from retain.workflows.memory.stores import Stores, identity


class OtherStores(Stores):
    @property
    def client(self) -> Agent:
        assert self.agent
        return self.agent

    def every_store(self) -> list[Path]:
        on_disk = map(identity, self.client.stores(self.claude_dir))
        return [path for path in dict.fromkeys([*on_disk, *self.newest_records()]) if path != self.claude_dir]

    def title(self, store: Path) -> str:
        return f"Your instructions for {self.client.title}" if store == self.claude_dir else super().title(store)

    @property
    def flags(self) -> list[str]:
        folder = [] if self.claude_dir == self.client.usual_folder() else ["--claude-dir", str(self.claude_dir)]
        return ["--agent", self.client.name, *folder]

    def own_store(self) -> Path | None:
        found = self.client.store_of(self.claude_dir, fs.real(fs.current_folder()))
        return identity(found) if found else None

    def store(self, given: Path | None, cwd: Path | None = None, *, must_exist: bool = False) -> Path:
        known = self.every_store()
        if not given:
            if own := self.own_store() or (known[0] if len(known) == 1 else None):
                return own
            listed = "".join(f"\n  {printable(path)}" for path in known) or " none yet."
            raise UsageError(
                f"{self.client.title} has no memory for this folder. Give --instructions, or --store with one of its "
                f"stores:{listed}"
            )
        path = identity(given)
        path = path.parent if os.path.isfile(fs.extended(path)) else path
        if path not in known and (must_exist or self.place_for(str(path)) != path):
            raise RetainError(
                f"{printable(path)} is no store of {self.client.title}. For its instructions, give --instructions."
            )
        return path

    def chosen(self, given: Path | None, every: bool) -> list[Path]:
        """With no store of this folder, all are meant."""
        if every and not given:
            return self.every_store()
        return super().chosen(given, every) if given or self.own_store() else self.all_knowledge()

    def of_the_same_project(self) -> list[Path]:
        return []

    def place_for(self, recorded: str, project: str | None = None) -> Path | None:
        """Where a store belongs that had this path, on any machine. `project` is the path of its project here."""
        parts = _ending_as_a_store(self.client, recorded)
        if parts and project and len(parts) > 1:
            parts = (*parts[:-2], self.client.folder_for_return(self.claude_dir, parts[-2], project), parts[-1])
        return identity(self.claude_dir.joinpath(*parts)) if parts else None


def located(folder: Path | None, name: str | None, store: Path | None) -> OtherStores | None:
    """By --agent, or else by a --store that lies in an agent's folder. None for Claude Code."""
    if name:
        agent = registry.chosen(name)
        return _of(agent, fs.real(folder) if folder else agent.usual_folder()) if agent.instruction_names else None
    assert store
    for stores in (_of(agent, agent.usual_folder()) for agent in _others()):
        if stores.place_for(str(fs.absolute(store))) == identity(store):
            return stores
    return None


def installed_beside(stores: Stores) -> Iterator[OtherStores]:
    """Those that are not ignored. An agent whose whole folder has gone is still known to the history."""
    ignored = set()
    with suppress(RetainError):  # the caller has reported that
        ignored = {agent for agent in _others() if config.load().of_agent(agent.name).ignore}
    for agent in (agent for agent in _others() if agent not in ignored and agent is not stores.agent):
        other = _of(agent, agent.usual_folder())._replace(settings=stores.settings)
        if other.claude_dir != stores.claude_dir and (os.path.isdir(other.claude_dir) or other.newest_records()):
            yield other


def _others() -> list[Agent]:
    return [agent for agent in registry.AGENTS.values() if agent.instruction_names]


def _of(agent: Agent, root: Path) -> OtherStores:
    return OtherStores(root, Memory(), [], agent=agent)


def _ending_as_a_store(agent: Agent, recorded: str) -> tuple[str, ...] | None:
    parts = recorded_paths.parsed(recorded).parts
    endings = (parts[start:] for start in range(len(parts) - 1, 0, -1))
    found = next((ending for ending in endings if agent.is_store("/".join(ending))), None)
    if not found:
        return None
    may_lead_outside = any(part == ".." or ":" in part or "\\" in part for part in found)
    return None if may_lead_outside else found
