"""`retain hooks install`, `status` and `remove`."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from retain import shell
from retain.claude import hooks, settings
from retain.claude.hooks import Hook
from retain.errors import RetainError

# Each option, and the event that shows it.
OPTIONS = {"ask": hooks.BEFORE_WRITE}


class Installed(NamedTuple):
    file: Path
    hooks: list[Hook]
    problems: list[str]

    @property
    def options(self) -> set[str]:
        return {name for name, event in OPTIONS.items() for hook in self.hooks if hook.event == event}


def file_for(claude_dir: Path, project: bool) -> Path:
    """For a project it is the local file: the commands name this machine's paths."""
    return settings.project_files(Path.cwd())[-1] if project else settings.user_file(claude_dir)


def read(file: Path) -> Installed:
    values = settings.read(file)
    try:
        found = hooks.installed(values)
        problems = [
            f"The hooks run {program}, which has moved. Run `retain hooks install` again."
            for program in {hook.program for hook in found}
            if not os.path.exists(program)
        ]
    except ValueError as error:
        raise RetainError(f"In {file}, {error}. Correct it, and try again.") from None
    if values.get("disableAllHooks"):
        problems.append(f"disableAllHooks is set in {file}, so no hook runs.")
    if values.get(settings.SWEEP_KEY) == 0:
        problems.append(f"{settings.SWEEP_KEY} is 0 in {file}, so the client ignores the whole file. Set 1 or more.")
    return Installed(file, found, problems)


def wanted(present: Installed, choices: dict[str, bool | None]) -> Installed:
    """An option that is not given stays as it is."""
    options = {name for name, choice in choices.items() if choice or (choice is None and name in present.options)}
    events = dict.fromkeys([hooks.START, hooks.AFTER_WRITE, *(OPTIONS[name] for name in sorted(options))])
    lines = (hooks.command_line(shell.own_command("hook", event), sys.platform == "win32") for event in events)
    return Installed(present.file, list(map(Hook, events, lines)), [])


def write(file: Path, chosen: list[Hook]) -> list[str]:
    """Returns what would keep the hooks from running."""
    settings.edit(file, lambda values: hooks.replace(values, chosen))
    return read(file).problems if chosen else []
