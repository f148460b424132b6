"""How to tell a store of Claude Code by its place, and where a skill goes."""

import os
from pathlib import Path

from retain.agents.claude.paths import INDEX
from retain.base import fs

SKILL_FILE = "SKILL.md"
_PROJECT_STORE = "memory"
_SUBAGENT_STORES = ("agent-memory", "agent-memory-local")  # in the Claude folder, or in a project's `.claude`


def is_project_store(store: Path) -> bool:
    """Whether a store has the name that one in a project folder has."""
    return store.name == _PROJECT_STORE


def is_among_projects(claude_dir: Path, path: Path) -> bool:
    return path.is_relative_to(claude_dir / "projects")


def holds_transcripts(claude_dir: Path, folder: Path) -> bool:
    """Whether a folder is the one that has the projects, or is at or above the Claude folder."""
    place = fs.real(folder)
    return place == fs.real(claude_dir / "projects") or claude_dir.is_relative_to(place)


def linked_stores(claude_dir: Path) -> list[Path]:
    """The projects' stores that are links to somewhere else."""
    stores = (folder / _PROJECT_STORE for folder in sorted(claude_dir.glob("projects/*")))
    return [store for store in stores if fs.is_link_at(store)]


def store_around(claude_dir: Path, file: Path) -> Path | None:
    """The store that holds a file, by its place. A `memory` folder in someone's source code is none."""
    projects, subagents = fs.real(claude_dir / "projects"), fs.real(claude_dir / _SUBAGENT_STORES[0])
    for folder in file.parents:
        if is_project_store(folder) and fs.real(folder.parent.parent) == projects:
            return folder
        if fs.real(folder.parent) == subagents or _is_a_subagents(folder):
            return folder
    return None


def subagent_stores(owner: Path) -> list[Path]:
    """`owner` is the Claude folder, or a project's `.claude`."""
    return [folder for kind in _SUBAGENT_STORES for folder in sorted((owner / kind).glob("*")) if fs.is_folder(folder)]


def has_left_with_its_project(store: Path) -> bool:
    """A subagent's store in a project whose folder was moved or removed. That is no loss of ours to mend."""
    return _is_a_subagents(store) and not fs.is_folder(store.parents[2])


def _is_a_subagents(store: Path) -> bool:
    return store.parent.name in _SUBAGENT_STORES and store.parent.parent.name == ".claude"


def looks_like_a_store(folder: Path) -> bool:
    """Whether a folder, anywhere, is named as a store is and has an index."""
    has_the_name = is_project_store(folder) or folder.parent.name in _SUBAGENT_STORES
    return has_the_name and os.path.isfile(fs.extended(folder / INDEX))


def skill_file(claude_dir: Path, project: Path | None, name: str) -> Path:
    """The file of a project's skill, or of one of the user's own if there is no project."""
    owner = project / ".claude" if project else claude_dir
    return owner / "skills" / name / SKILL_FILE
