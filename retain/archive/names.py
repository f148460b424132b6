"""Names in an archive, which must be valid on Windows and exFAT whatever system wrote them."""

import hashlib
import os
import re
from datetime import UTC, datetime
from pathlib import Path

from retain.base import machine, units
from retain.base.names import fold_widely, is_forbidden_on_windows, is_windows_device, replace_forbidden_on_windows

# The date and time in UTC, then four digits of the machine's id and four random ones: `20260331-123000-042-86f25630`.
RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}-[0-9a-f]{8}")
_LONGEST = 240  # bytes of one name, with room for a suffix
_KEPT_START = 50  # characters of a name that has to be shortened


def run_id(moment: datetime) -> str:
    stamp = moment.astimezone(UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]  # to the millisecond
    return f"{stamp}-{machine.machine_id()[:4]}{os.urandom(2).hex()}"


def is_ahead(run: str) -> bool:
    """Whether a run's id is dated in the future, which only a wrong clock can have done."""
    return run > f"{units.latest_possible():%Y%m%d-%H%M%S-%f}"


def possibly_from_here(run_folders: list[Path]) -> list[Path]:
    """Those whose ids have this machine's four digits. Another machine may have the same four."""
    mine = machine.machine_id()[:4]
    return [folder for folder in run_folders if folder.name.rpartition("-")[2].startswith(mine)]


def is_relative(path: str) -> bool:
    """Whether a recorded path stays below the folder that it is joined to, on this system."""
    parts = path.split("/")
    if os.name == "nt" and any(map(is_forbidden_on_windows, parts)):
        return False
    return "\0" not in path and not {"", ".", ".."} & set(parts)


class StoredNames:
    """Gives each path of a run its name under `files/`. The usual path keeps its own."""

    def __init__(self, suffix: str) -> None:
        self._suffix = suffix
        self._taken: set[str] = set()
        self._folders = {"": ""}

    def add(self, path: str, *, is_file: bool = True) -> str:
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = self.add(folder, is_file=False) + "/"
        safe = _escaped(name)
        suffix = self._suffix if is_file else ""
        is_taken = fold_widely(self._folders[folder] + safe + suffix) in self._taken
        if is_taken or len(safe.encode()) > _LONGEST:
            safe = f"{safe[:_KEPT_START]}%~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        stored = self._folders[folder] + safe + suffix
        self._taken.add(fold_widely(stored))
        return stored


def _escaped(name: str) -> str:
    """A name that is valid everywhere: `a:b` becomes `a%3Ab`, and `nul.txt` becomes `%6Eul.txt`."""
    safe = replace_forbidden_on_windows(name.replace("%", _percent("%")), _percent)
    looks_temporary = safe.startswith(".retain-")  # our own temporary files are cleared away
    if looks_temporary or is_windows_device(safe):
        return _percent(safe[0]) + safe[1:]
    return safe


def _percent(character: str) -> str:
    return f"%{ord(character):02X}"
