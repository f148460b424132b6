"""The settings that keep the client from running our hooks."""

from contextlib import suppress
from pathlib import Path

from retain.agents.claude import settings, sweep
from retain.errors import RetainError


def obstacles(files: list[Path]) -> list[str]:
    found = []
    for file in files:
        with suppress(RetainError):
            values = settings.read(file)
            if values.get("disableAllHooks"):
                found.append(f"disableAllHooks is set in {file}, so no hook runs.")
            if values.get(sweep.SETTING) == 0:
                found.append(f"{sweep.SETTING} is 0 in {file}, so the client ignores the whole file. Set 1 or more.")
    return found
