"""Codex's `config.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any

from retain.base import fs
from retain.base.errors import RetainError

NAME = "config.toml"


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(fs.read_text(path, fs.MIB)) if os.path.exists(path) else {}
    except (ValueError, RecursionError) as error:
        raise RetainError(f"{path} is not valid TOML ({error}), so Codex does not start. Correct it.") from None
