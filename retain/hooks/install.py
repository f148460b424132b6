"""`retain hooks install` and `retain hooks remove`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import hooks, settings, settings_places, stores
from retain.agents.claude.hooks import Hook
from retain.base import fs, shell
from retain.base.errors import RetainError
from retain.hooks import skill_file, traces
from retain.hooks.skill_file import Skill

MEND = "mend-index"
OPTIONAL_EVENTS = {"ask": hooks.BEFORE_WRITE, "recall": hooks.PROMPT}  # by the option that adds each


class Installed(NamedTuple):
    file: Path
    hooks: list[Hook]
    moved_programs: list[str]  # those that the hooks run, and that are not there
    claude_dir: Path | None = None  # None for the one that the client would use

    @property
    def obstacles(self) -> list[str]:
        """What in the settings keeps these hooks from running."""
        own, *managed = settings.load_layer([self.file, *settings.managed_files(self.claude_dir)])
        ignored = [own.fault] if own.fault and self.hooks else []
        return ignored + hooks.obstacles([own, *managed])

    @property
    def problems(self) -> list[str]:
        moved = [
            f"The hooks run {program}, which has moved. Run `retain hooks install` again."
            for program in self.moved_programs
        ]
        return moved + self.obstacles

    @property
    def missing_events(self) -> list[str]:
        """Of those that every install has. An earlier release had no hook for the end of a session."""
        present = {hook.event for hook in self.hooks}
        return [event for event in (hooks.START, hooks.AFTER_WRITE, hooks.END) if event not in present]

    @property
    def options(self) -> set[str]:
        mends = {MEND for hook in self.hooks if f" --{MEND} " in hook.command}
        return mends | {name for name, event in OPTIONAL_EVENTS.items() for hook in self.hooks if hook.event == event}


def wanted(present: Installed, choices: dict[str, bool | None]) -> Installed:
    """An option that is not given stays as it is."""
    unchanged = {name for name in present.options if choices.get(name) is None}
    options = unchanged | {name for name, choice in choices.items() if choice}
    mend = [f"--{MEND}"] if MEND in options else []
    events = {hooks.START: mend, hooks.AFTER_WRITE: mend, hooks.END: []}
    events.update((event, []) for name, event in OPTIONAL_EVENTS.items() if name in options)
    commands = {event: shell.own_command("hook", event, *flags) for event, flags in events.items()}
    chosen = [Hook(event, hooks.command_line(words, sys.platform == "win32")) for event, words in commands.items()]
    return Installed(present.file, chosen, [], present.claude_dir)


def remove(present: Installed, skill: Skill) -> None:
    if present.hooks:
        write_hooks(present.file, [])
    if skill.is_ours:
        skill_file.remove(skill)


# Our hooks in one of the client's settings files.


def file_for(claude_dir: Path, project: bool) -> Path:
    """For a project it is the local file: the commands name this machine's paths."""
    if not project:
        return settings.user_file(claude_dir)
    here = Path(settings_places.local_in(str(fs.current_folder())))
    at_git_root = settings.project_files(fs.current_folder())[-1]
    with suppress(RetainError):
        if not read_hooks(here).hooks and read_hooks(at_git_root).hooks:
            return at_git_root
    return here


def read_hooks(file: Path, claude_dir: Path | None = None) -> Installed:
    values = settings.read(file)
    try:
        found = hooks.installed(values)
        moved = sorted({hook.program for hook in found if not os.path.exists(hook.program)})
    except ValueError as error:
        raise RetainError(f"In {file}, {error}. Correct it, and try again.") from None
    is_in_a_claude_folder = os.path.exists(settings_places.remote(str(file.parent)))
    return Installed(file, found, moved, claude_dir or (file.parent if is_in_a_claude_folder else None))


def write_hooks(file: Path, chosen: list[Hook]) -> list[str]:
    """Returns what would keep the hooks from running."""
    settings.edit(file, lambda values: hooks.replace(values, chosen))
    if not chosen:
        return []
    traces.note_install(file)
    return read_hooks(file).problems


def begin_record(present: Installed) -> None:
    """Hooks that came with the settings, as from another machine, are judged by the sessions from now on."""
    if not traces.installed_at(present.file):
        traces.note_install(present.file)


def read_scope(claude_dir: Path | None, project: bool) -> Installed:
    root = stores.claude_folder(claude_dir)
    return read_hooks(file_for(root, project), root)
