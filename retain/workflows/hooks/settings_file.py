"""Our hooks in one of the client's settings files."""

import os
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import hooks, settings, stores, sweep
from retain.agents.claude.hooks import Hook
from retain.errors import RetainError

MEND = "mend-index"
OPTIONAL_EVENTS = {"ask": hooks.BEFORE_WRITE, "recall": hooks.PROMPT}  # by the option that adds each


class Installed(NamedTuple):
    file: Path
    hooks: list[Hook]
    problems: list[str]

    @property
    def options(self) -> set[str]:
        mends = {MEND for hook in self.hooks if f" --{MEND} " in hook.command}
        return mends | {name for name, event in OPTIONAL_EVENTS.items() for hook in self.hooks if hook.event == event}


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
    if values.get(sweep.SETTING) == 0:
        problems.append(f"{sweep.SETTING} is 0 in {file}, so the client ignores the whole file. Set 1 or more.")
    return Installed(file, found, problems)


def write(file: Path, chosen: list[Hook]) -> list[str]:
    """Returns what would keep the hooks from running."""
    settings.edit(file, lambda values: hooks.replace(values, chosen))
    return read(file).problems if chosen else []


def read_scope(claude_dir: Path | None, project: bool) -> Installed:
    root = stores.claude_folder(claude_dir)
    return read(file_for(root, project))
