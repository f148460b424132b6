"""Where a session's project is now, after the folders that have moved since. No record is ever rewritten for this."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain.agents.protocol import Agent
from retain.base import fs, recorded_paths, units
from retain.base.state import Move
from retain.sessions.session import Place


class Relocations(NamedTuple):
    moves: Sequence[Move]  # oldest first
    agent: Agent

    def place(self, place: Place, last_active: datetime | None = None) -> Place:
        """A session that was active after a move belongs to a new project under the old name, and stays there."""
        for move in self.moves:
            is_in_its_own_folder = not place.cwd or self.agent.project_folder_for(place.cwd) == place.folder
            if not last_active or last_active <= move.at:
                place = self._moved(place, move)
            elif not is_in_its_own_folder:  # its files have moved, and it has gone on since
                place = place._replace(cwd=self._moved(place, move).cwd)
        return place

    def path(self, recorded: str) -> str:
        for move in self.moves:
            recorded = recorded_paths.rebased(recorded, move.old, move.new) or recorded
        return recorded

    def from_folder(self, origin: str) -> "Relocations":
        """For what comes from the agent's folder at `origin`. A home that is not on this machine becomes ours."""
        home = home_around(origin)
        if not home or not self.agent.has_managed_stores or (Path(home).is_absolute() and fs.is_folder(home)):
            return self
        # Some of the recorded moves may be spelled for the old home, and others for this one.
        earlier = [move for move in self.moves if recorded_paths.below(move.old, own_home()) is None]
        later = [move for move in self.moves if move not in earlier]
        return self._replace(moves=[*earlier, Move(home, own_home(), units.now(), "home"), *later])

    def _moved(self, place: Place, move: Move) -> Place:
        name_for = self.agent.project_folder_for
        cwd = recorded_paths.rebased(place.cwd, move.old, move.new) if place.cwd else None
        if place.cwd and name_for(place.cwd) == place.folder:
            return Place(name_for(cwd) or place.folder, cwd) if cwd else place
        old, new = name_for(move.old), name_for(move.new)
        # By its name alone, `app/v2` cannot be told from its sibling `app-v2`. A recovery shows where each goes.
        is_below = move.kind != "move" and place.folder.startswith(f"{old}-")
        if old and new and (place.folder == old or is_below):
            return Place(new + place.folder.removeprefix(old), cwd or place.cwd)
        return Place(place.folder, cwd or place.cwd)


def home_around(agent_folder: str) -> str | None:
    """`/home/ann` for `/home/ann/.claude`. None for a folder that the user has put elsewhere."""
    path = recorded_paths.parsed(agent_folder)
    return str(path.parent) if path.name.startswith(".") and path.parent.name else None


def own_home() -> str:
    return str(fs.real(Path.home()))
