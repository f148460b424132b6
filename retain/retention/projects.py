"""The ways in which a user names a project."""

import os
import re
from functools import cache

from retain.agents.claude import paths
from retain.classify.sessions import Place
from retain.system.names import fold_case


@cache
def closeness(name: str, place: Place) -> int:
    """0 if `name` is not this project. It may be its folder's name, a path at or above it, or its last part."""
    path = os.path.expanduser(name).rstrip("/\\") or name
    spellings = {path, os.path.realpath(path)} if os.path.isabs(path) else {path}
    is_vague = not place.cwd or paths.slug(place.cwd) != place.folder  # else the path tells apart two of one slug
    if place.folder == name or (is_vague and place.folder in map(paths.slug, spellings)):
        return 1_000_000
    if not place.cwd:
        return 0
    above = {_comparable(folder) for folder in paths.lineage(place.cwd)}
    if any(_comparable(spelling) in above for spelling in spellings):
        return len(path)
    return len(place.cwd) if _comparable(place.cwd).rpartition("/")[2] == _comparable(path) else 0


def as_given(names: list[str] | None) -> tuple[str, ...]:
    """A relative path is made absolute, so that a saved plan means the same from any folder."""
    return tuple(os.path.abspath(name) if re.match(r"\.\.?(?:$|[/\\])", name) else name for name in names or ())


def _comparable(path: str) -> str:
    return fold_case(path.replace("\\", "/").rstrip("/"))


def includes(names: tuple[str, ...], places: list[Place]) -> bool:
    return any(closeness(name, place) for name in names for place in places)


def label(places: list[Place]) -> str:
    return (places[0].cwd or places[0].folder) if places else "(no project)"
