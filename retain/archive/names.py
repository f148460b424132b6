"""Names in an archive, which must be valid on Windows and exFAT whatever system wrote them."""

import hashlib
import os
import re
from datetime import UTC, datetime

from retain.classify.floor import fold
from retain.system import machine

RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}-[0-9a-f]{8}")
_FORBIDDEN = re.compile(r'[\x00-\x1f"%*:<>?\\|]|[. ]$|^\.(?=retain-)')
_DEVICE = re.compile(r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]) *(\.|$)", re.IGNORECASE)
_LONGEST = 240  # bytes of one name, with room for a suffix


def run_id(moment: datetime) -> str:
    stamp = moment.astimezone(UTC).strftime("%Y%m%d-%H%M%S-%f")[:-3]
    return f"{stamp}-{machine.machine_id()[:4]}{os.urandom(2).hex()}"


def is_relative(path: str) -> bool:
    """Whether a recorded path stays below the folder that it is joined to, on this system."""
    parts = path.split("/")
    if os.name == "nt" and any(re.search(r'[\\:*?"<>|]|[. ]$', part) or _DEVICE.match(part) for part in parts):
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
        safe = _FORBIDDEN.sub(lambda match: f"%{ord(match[0]):02X}", name)
        if _DEVICE.match(safe):
            safe = f"%{ord(safe[0]):02X}{safe[1:]}"
        suffix = self._suffix if is_file else ""
        if len(safe.encode()) > _LONGEST or fold(self._folders[folder] + safe + suffix) in self._taken:
            safe = f"{safe[:50]}%~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        stored = self._folders[folder] + safe + suffix
        self._taken.add(fold(stored))
        return stored
