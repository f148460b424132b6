"""Where the client keeps memory stores."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from retain.agents.claude import hook_call, layers, paths, settings, store_layout, transcript
from retain.base import fs

_FOLDER_NAME = re.compile("[A-Za-z0-9_-]{1,64}")
_MOST_TRANSCRIPTS = 3  # that are read to learn a project's path


def claude_folder(given: Path | None = None) -> Path:
    return fs.real(given or hook_call.claude_folder())


def settings_for(claude_dir: Path, cwd: Path) -> dict[str, Any]:
    """All that a session in `cwd` reads, merged at the top level."""
    merged: dict[str, Any] = {}
    for layer in layers.of_session(claude_dir, cwd):
        merged |= layer.values
    return merged


def why_off(values: dict[str, Any]) -> str | None:
    """Why a session with these settings loads no memory."""
    variable = hook_call.MEMORY_OFF_VARIABLE
    environment = {**os.environ, **values["env"]} if isinstance(values.get("env"), dict) else os.environ
    switch = str(environment.get(variable, "")).strip().lower()
    if switch in ("1", "true", "yes", "on"):
        return f"{variable} is set"
    if switch not in ("0", "false", "no", "off") and values.get("autoMemoryEnabled") is False:
        return "autoMemoryEnabled is false"
    return None


def of_project(claude_dir: Path, cwd: Path, *, as_usual: bool = False) -> Path:
    """The store of a session that starts in `cwd`. It need not exist. `as_usual` ignores this shell's variables."""
    cwd = fs.real(cwd)
    named = settings.memory_folder(settings_for(claude_dir, cwd).get("autoMemoryDirectory"))
    folder_name = None if as_usual else _name_by_variable()
    return named or claude_dir / "projects" / (folder_name or paths.slug(paths.main_root(cwd))) / "memory"


def _name_by_variable() -> str | None:
    """The client takes it only beside CLAUDE_CONFIG_DIR, and not from its settings."""
    name = os.environ.get(hook_call.PROJECT_NAME_VARIABLE, "")
    return name if os.environ.get(hook_call.FOLDER_VARIABLE) and _FOLDER_NAME.fullmatch(name) else None


def folders_named_as(project_folder: Path, remembered: list[str]) -> list[Path]:
    """The folders on this machine that have this project folder's name as their slug."""
    name = project_folder.name
    known = [Path(path) for path in project_paths(project_folder, remembered) if paths.slug(path) == name]
    known = known or [folder for folder in _checkouts(tuple(remembered)) if paths.slug(folder) == name]
    return [folder for folder in known if folder.is_absolute() and fs.is_folder(folder) and fs.real(folder) == folder]


@lru_cache(maxsize=1)
def _checkouts(projects: tuple[str, ...]) -> list[Path]:
    return [folder for project in projects if os.path.isdir(project) for folder in paths.checkouts(Path(project))]


def project_paths(project_folder: Path, remembered: list[str]) -> list[str]:
    """The folders whose sessions this project folder holds, by its newest transcripts and by what was seen before."""
    known = [path for path in remembered if paths.slug(path) == project_folder.name]
    if known:
        return known
    with suppress(OSError):
        newest = sorted(fs.extended(project_folder).glob("*.jsonl"), key=lambda path: -path.lstat().st_mtime)
        for file in newest[:_MOST_TRANSCRIPTS]:
            if project := transcript.last_project_path(file, project_folder.name):
                return [project]
    return []


def every(claude_dir: Path, remembered: list[str]) -> list[Path]:
    """The stores in the Claude folder, subagents' too, and those that the settings of its projects name."""
    folders = sorted((claude_dir / "projects").glob("*"))
    projects = [*remembered, *(path for folder in folders for path in project_paths(folder, remembered))]
    named = settings.memory_folders(settings.existing_files(claude_dir, projects))
    owners = [claude_dir, *(Path(project, ".claude") for project in dict.fromkeys(projects) if os.path.isabs(project))]
    agents = [store for owner in owners for store in store_layout.subagent_stores(owner)]
    return [store for store in [*(folder / "memory" for folder in folders), *named, *agents] if fs.exists(store)]
