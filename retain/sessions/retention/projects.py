"""The ways in which a user names a project."""

import os
from functools import cache

from msgspec.structs import replace

from retain.agents.protocol import Agent
from retain.base.names import fold_case
from retain.base.recorded_paths import itself_and_parents, parsed, rebased
from retain.sessions.policy import Policy
from retain.sessions.relocation import Relocations
from retain.sessions.session import Place

_NO_FIT = 0
_SAME_FOLDER = 1_000_000  # closer than any path, whose closeness is its length


@cache
def closeness(name: str, place: Place, agent: Agent) -> int:
    """How well a name fits a project, or 0. It may be its folder's name, a path at or above it, or its last part."""
    path = os.path.expanduser(name).rstrip("/\\") or name
    spellings = {path, os.path.realpath(path)} if os.path.isabs(path) else {path}
    # Two paths can share a project folder, so go by the folder only where the session's own path is not known.
    path_is_known = place.cwd is not None and agent.project_folder_for(place.cwd) == place.folder
    names_the_folder = not path_is_known and place.folder in map(agent.project_folder_for, spellings)
    if place.folder == name or names_the_folder:
        return _SAME_FOLDER
    if not place.cwd:
        return _NO_FIT
    at_or_above = {_comparable(folder) for folder in itself_and_parents(place.cwd)}
    if any(_comparable(spelling) in at_or_above for spelling in spellings):
        return len(path)
    last_part = _comparable(place.cwd).rpartition("/")[2]
    return len(place.cwd) if last_part == _comparable(path) else _NO_FIT


def _comparable(path: str) -> str:
    return fold_case(path.replace("\\", "/").rstrip("/"))


def includes(names: tuple[str, ...], places: list[Place], agent: Agent) -> bool:
    return any(closeness(name, place, agent) for name in names for place in places)


def label(places: list[Place]) -> str:
    if not places:
        return "(no project)"
    return places[0].cwd or places[0].folder


def with_moved_windows(policy: Policy, relocations: Relocations) -> Policy:
    """A project's own window also holds under each path that it has had since, unless that has a window of its own."""
    windows = dict(policy.projects)
    for move in relocations.moves:
        old_place = Place(relocations.agent.project_folder_for(move.old) or "", move.old)
        for name, window in list(windows.items()):
            path = os.path.expanduser(name)
            if parsed(path).is_absolute():
                new = rebased(path, move.old, move.new)
            else:
                new = move.new if closeness(name, old_place, relocations.agent) else None
            if new:
                windows.setdefault(new, window)
    return replace(policy, projects=windows)
