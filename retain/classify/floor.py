"""The protection floor: paths that no policy, plan or manifest can make a byproduct."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from retain.system import fs
from retain.system.names import fold_widely

MEMORY = "floor:memory"
_FOLDERS = {
    "memory": MEMORY,
    **dict.fromkeys(["agent-memory", "agent-memory-local"], "floor:agent-memory"),
    **{name: f"floor:{name}" for name in ("rules", "skills", "agents", "commands", "plans", "sessions", "backups")},
}
_NAMES = {
    **_FOLDERS,
    "memory.md": MEMORY,
    **dict.fromkeys(["claude.md", "claude.local.md", "agents.md", "gemini.md"], "floor:instructions"),
    "history.jsonl": "floor:history",
    **dict.fromkeys(["settings.json", "settings.local.json", ".claude.json", ".mcp.json"], "floor:settings"),
    **dict.fromkeys([".credentials.json", "credentials.json", "oauth_creds.json"], "floor:credentials"),
}


def by_name(path: str) -> str | None:
    """The floor rule for a relative path, at any depth and in any letter case."""
    folder, _, name = fold_widely(path).rpartition("/")
    return _by_folder(folder) or _NAMES.get(name.rstrip(". "))  # Windows drops a final dot or space


@lru_cache(maxsize=1024)
def _by_folder(folder: str) -> str | None:
    return next(filter(None, (_FOLDERS.get(part.rstrip(". ")) for part in folder.split("/"))), None)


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
