"""Paths as a transcript records them, which may come from another system."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath

# A drive or a share, as in `C:\work` or `\\server\work`.
_WINDOWS_START = re.compile(r"[A-Za-z]:|\\\\")


def lineage(recorded: str) -> Iterator[str]:
    """A path and its ancestors, by the rules of the system that wrote it."""
    path = PureWindowsPath(recorded) if _WINDOWS_START.match(recorded) else PurePosixPath(recorded)
    yield recorded
    yield from map(str, path.parents)
