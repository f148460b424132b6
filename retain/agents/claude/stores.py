"""Where the client keeps memory stores."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from retain.agents.claude import hook_call, layers, paths, settings, transcript
from retain.system import fs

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


def of_project(claude_dir: Path, cwd: Path) -> Path:
    """The store of a session that starts in `cwd`. It need not exist."""
    cwd = fs.real(cwd)
    named = settings.memory_folder(settings_for(claude_dir, cwd).get("autoMemoryDirectory"))
    return named or claude_dir / "projects" / paths.slug(paths.main_root(cwd)) / "memory"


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
    agents = [folder for folder in sorted((claude_dir / "agent-memory").glob("*")) if os.path.isdir(folder)]
    return [store for store in [*(folder / "memory" for folder in folders), *named, *agents] if fs.exists(store)]
