"""The name of a store's branch. The hook at a session's end needs it without the rest of the history's code."""

import hashlib
import os
import re
from pathlib import Path


def branch_of(store: Path) -> str:
    """The end of the project folder's name, and a digest of the whole path: `work-app-92889888`."""
    name = store.parent.name if store.name == "memory" else store.name
    readable = re.sub("[^A-Za-z0-9]+", "-", name)[-40:].strip("-")
    digest = hashlib.sha256(os.fsencode(os.path.normcase(store))).hexdigest()[:8]
    return f"{readable or 'store'}-{digest}"


def ref_file(history: Path, branch: str) -> Path:
    return history / "refs/heads" / branch
