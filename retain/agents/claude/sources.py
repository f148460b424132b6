"""The files that a session draws on at its start, and those that it passes over."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import loader
from retain.base import fs
from retain.base.errors import cause
from retain.base.markdown import front_matter


class Source(NamedTuple):
    path: Path
    kind: str
    size: int  # bytes of the file; of a skill, a command or an agent, bytes of its description
    lines: list[loader.Line]  # what the model sees
    text: str = ""  # the whole file, where it is instructions
    imported_by: Path | None = None
    folder: Path | None = None  # the folder of the chain that it belongs to; None for the user's own

    @property
    def loaded_size(self) -> int:
        return len("\n".join(line.text for line in self.lines).encode(errors="replace"))


class Skipped(NamedTuple):
    path: Path
    reason: str
    is_fault: bool = False


@dataclass
class LoadedFiles:
    loaded: list[Source] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def skip(self, path: Path, reason: str, *, is_fault: bool = False) -> None:
        if fs.exists(path):
            self.skipped.append(Skipped(path, reason, is_fault))

    def read(self, path: Path) -> bytes | None:
        """None if the file is absent, or is there and cannot load."""
        try:
            return fs.read_bytes(path, loader.LARGEST_FILE)
        except OSError as error:
            reason = "a link to nothing" if isinstance(error, FileNotFoundError) else cause(error)
            self.skip(path, reason[:1].lower() + reason[1:], is_fault=True)
            return None

    def entries(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.skip(folder, cause(error).lower(), is_fault=True)
            return []

    def walk(self, folder: Path) -> Iterator[Path]:
        """The files at any depth in a folder, by name. Links are followed, but no folder is entered twice."""
        if not os.path.isdir(folder):
            return
        waiting = [folder]
        seen: set[Path] = set()
        while waiting:
            path = waiting.pop()
            if not os.path.isdir(path):
                yield path
            elif fs.real(path) not in seen:
                seen.add(fs.real(path))
                waiting += reversed(self.entries(path))


def header(text: str) -> dict[str, str]:
    """The fields of front matter, which the client reads only if it starts on line 1."""
    return front_matter.fields(text) if loader.front_matter_end(text) else {}


def is_scoped(text: str) -> bool:
    """Whether `paths:` holds a file back until the agent touches a match."""
    written = header(text).get("paths", "")  # Such as `["src/**", "*.py"]`.
    patterns = [pattern.strip(" []\"'") for pattern in written.split(",")]
    return any(pattern not in ("", "**") for pattern in patterns)  # "**" matches every file.


def checkout(cwd: Path) -> Path | None:
    """The top of the git checkout or worktree that `cwd` is in."""
    return next((folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git")), None)
