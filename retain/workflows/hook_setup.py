"""`retain hooks install`, `status` and `remove`."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import hooks, settings
from retain.agents.claude.hooks import Hook
from retain.errors import RetainError
from retain.system import shell

MEND = "mend-index"
_EVENTS = {"ask": hooks.BEFORE_WRITE, "recall": hooks.PROMPT}  # the options that add an event


class Installed(NamedTuple):
    file: Path
    hooks: list[Hook]
    problems: list[str]

    @property
    def options(self) -> set[str]:
        mends = {MEND for hook in self.hooks if f" --{MEND} " in hook.command}
        return mends | {name for name, event in _EVENTS.items() for hook in self.hooks if hook.event == event}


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
    mend = [f"--{MEND}"] if MEND in options else []
    events = {hooks.START: mend, hooks.AFTER_WRITE: mend}
    events.update((event, []) for name, event in _EVENTS.items() if name in options)
    commands = {event: shell.own_command("hook", event, *flags) for event, flags in events.items()}
    chosen = [Hook(event, hooks.command_line(words, sys.platform == "win32")) for event, words in commands.items()]
    return Installed(present.file, chosen, [])


def write(file: Path, chosen: list[Hook]) -> list[str]:
    """Returns what would keep the hooks from running."""
    settings.edit(file, lambda values: hooks.replace(values, chosen))
    return read(file).problems if chosen else []
