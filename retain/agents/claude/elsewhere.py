"""The sessions and notes of Claude Code that lie where no rule of ours looks."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from retain.agents.protocol import NotCovered
from retain.agents.session_ids import UUID
from retain.base import fs

_COWORK = "local-agent-mode-sessions"
# Below that folder, each task is `<organisation>/<account>/local_<id>`, and some lie one level deeper.
_TASKS = ("*/*/local_*", "*/*/agent/local_*")
# "projects/P/P/S.jsonl" or "projects/P/P/memory/a.md", as a copy of a folder into itself leaves them.
_NESTED = re.compile(rf"(projects/[^/]+/(?!memory/|{UUID}/)[^/]+)/(?:.+/)?(?:{UUID}\.jsonl|memory/.+)", re.DOTALL)


def not_covered(root: Path, paths: Iterable[str]) -> Iterator[NotCovered]:
    for folder in dict.fromkeys(fs.real(app / _COWORK) for app in _desktop_folders()):
        if _has_any(folder, *_TASKS):
            yield NotCovered("cowork", folder, "Cowork's sessions and their notes, which the desktop app keeps.")
    for nested in sorted({match[1] for match in map(_NESTED.fullmatch, paths) if match}):
        yield NotCovered("nested-project", root / nested, "A project folder inside another. Move its files up.")
    default = fs.real("~/.claude")
    if default != root and _has_any(default, "projects/*/*.jsonl"):
        yield NotCovered("other-folder", default, "Another Claude folder. --claude-dir gives its own checks.")


def _desktop_folders() -> list[Path]:
    home = Path(os.path.expanduser("~"))
    folders = [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "Claude")]
    if sys.platform == "darwin":
        folders.append(home / "Library/Application Support/Claude")
    if sys.platform == "win32":
        folders.append(Path(os.environ.get("APPDATA") or home / "AppData/Roaming", "Claude"))
        # Windows gives an app that was installed as a package an APPDATA of its own.
        local = Path(os.environ.get("LOCALAPPDATA") or home / "AppData/Local")
        with suppress(OSError):
            folders += sorted(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude"))
    return folders


def _has_any(folder: Path, *patterns: str) -> bool:
    with suppress(OSError):
        return any(any(fs.extended(folder).glob(pattern)) for pattern in patterns)
    return False
