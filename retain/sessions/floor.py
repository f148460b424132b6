"""The protection floor: paths that no policy, plan or manifest can make a byproduct."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from retain.agents import registry
from retain.agents.protocol import Agent
from retain.base import fs
from retain.base.names import fold_widely

PREFIX = "floor:"  # of the name of each rule of the floor
MEMORY, DATABASE = "floor:memory", "floor:database"
_COMMON_FOLDERS = {"memory": "memory"}
_COMMON_FILES = {
    "memory.md": "memory",
    "agents.md": "instructions",
    "history.jsonl": "history",
    "settings.json": "settings",
    "credentials.json": "credentials",
}


class Floor:
    """The protected names in one agent's folder.

    A file such as `CLAUDE.md` is knowledge wherever it lies, so the files of every agent count. What a folder's
    name means depends on the agent, so only this agent's folders count.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._folders = _as_rules({**agent.protected_folders, **_COMMON_FOLDERS})
        self._names = self._folders | _as_rules(_COMMON_FILES)
        paths = _as_rules(agent.protected_paths)
        for each in registry.AGENTS.values():
            self._names |= _as_rules(each.protected_files)
            paths |= _as_rules(each.protected_everywhere)
        self._path_rules = list(paths.values())
        self._match_path = re.compile("|".join(f"({pattern})" for pattern in paths), re.DOTALL).fullmatch
        self._cached_folder_rule = lru_cache(maxsize=1024)(self._folder_rule)

    def rule(self, path: str) -> str | None:
        """The rule that protects a relative path, at any depth and in any letter case."""
        folded = fold_widely(path)
        folder, _, name = folded.rpartition("/")
        if rule := self._cached_folder_rule(folder) or self._names.get(_as_windows_reads(name)):
            return rule
        match = self._match_path(_as_windows_reads(folded))
        return self._path_rules[match.lastindex - 1] if match and match.lastindex else None

    def _folder_rule(self, folder: str) -> str | None:
        parts = self._agent.without_project_name(folder).split("/")
        rules = (self._folders.get(_as_windows_reads(part)) for part in parts)
        return next(filter(None, rules), None)


def _as_rules(kinds: Mapping[str, str]) -> dict[str, str]:
    return {name: PREFIX + kind for name, kind in kinds.items()}


def _as_windows_reads(name: str) -> str:
    """Windows drops a final dot or space, so `memory.` is `memory`."""
    return name.rstrip(". ")


class Places:
    """Protected places that their names do not give away: stores that settings name, and the targets of links."""

    def __init__(self, roots: dict[str, Path], places: Iterable[tuple[Path, str]] = ()) -> None:
        """`roots` gives the real folder for each prefix of a relative path."""
        self._prefixes: dict[str, str] = {}
        for place, rule in places:
            target = _folder_key(fs.real(place))
            for prefix, root in roots.items():
                base = _folder_key(root)
                if target.startswith(base) or base.startswith(target):
                    self._prefixes[fold_widely(prefix) + target[len(base) :]] = rule

    def __bool__(self) -> bool:
        return bool(self._prefixes)

    def rule(self, path: str) -> str | None:
        key = fold_widely(path) + "/" if self._prefixes else ""
        return next((rule for prefix, rule in self._prefixes.items() if key.startswith(prefix)), None)


def _folder_key(path: Path) -> str:
    return fold_widely(path.as_posix()).rstrip("/") + "/"
