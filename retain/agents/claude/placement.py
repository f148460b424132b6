"""What the client does with a Markdown file because of its name and its folder."""

import os
import re
from pathlib import Path

from retain.agents.claude import imports
from retain.agents.claude.paths import INDEX
from retain.agents.claude.store_layout import SKILL_FILE
from retain.base import fs
from retain.base.printable import printable

_LOADED_FOLDERS = ("rules", "commands", "agents")
_INSTRUCTIONS = ("claude.md", "claude.local.md", "agents.md")
_SKILL = SKILL_FILE.lower()
# What the client replaces in a skill or a command: "$ARGUMENTS", "${CLAUDE_SKILL_DIR}" or "!`git status`".
_EXPANDED = re.compile(r"\$ARGUMENTS|\$\{CLAUDE_\w+\}|(?<!\S)!`[^`\n]+`")


def is_loaded_by_name(file_name: str) -> bool:
    """Whether the client may load a file just because it has this name, in any letter case."""
    return file_name.lower() in (*_INSTRUCTIONS, _SKILL, INDEX.lower())


def loaded_root(folder: Path, claude_dir: Path) -> Path | None:
    """The folder, at or above this one, in which the client takes each Markdown file as a rule, command or agent."""
    real_folder = fs.real(folder)
    for place in (folder, *folder.parents, real_folder, *real_folder.parents):
        if place.name.lower() in _LOADED_FOLDERS and _is_clients_folder(place.parent, claude_dir):
            return place
    # A loaded folder may also be a link to a folder of another name.
    projects = (Path.cwd(), *Path.cwd().parents)
    for owner in (claude_dir, *(project / ".claude" for project in projects)):
        for name in _LOADED_FOLDERS:
            if real_folder.is_relative_to(fs.real(owner / name)):
                return owner / name
    return None


def _is_clients_folder(folder: Path, claude_dir: Path) -> bool:
    is_plugin = os.path.isdir(folder / ".claude-plugin")
    return folder.name.lower() == ".claude" or is_plugin or fs.real(folder) == claude_dir


def whereabouts(folder: Path, root: Path, claude_dir: Path) -> str:
    """A sentence that names a folder. The agent gets a rule's text without its path, so a relative link will not do."""
    project, home = fs.real(root.parent.parent), fs.real("~")
    belongs_to_a_project = root.parent.name == ".claude" and fs.real(root.parent) != claude_dir
    if belongs_to_a_project and folder.is_relative_to(project):
        return f"The files are in `{folder.relative_to(project).as_posix()}/`, from the top of the project."
    if folder.is_relative_to(home):
        return f"The files are in `~/{folder.relative_to(home).as_posix()}/`."
    return f"The files are in `{folder.as_posix()}/`."


def cautions(file: Path, root: Path | None, moved: str) -> list[str]:
    """What the client does with the `moved` text in this file, and will not do with it in a successor."""
    found = []
    is_rule = root is not None and root.name.lower() == "rules"
    if is_rule or file.name.lower() in _INSTRUCTIONS:
        found.append(
            "A section that moves is obeyed only by a session that reads it. --groups can keep some in the router."
        )
        found += [
            f"The import @{printable(name)} moves to a successor, where it does not load."
            for name in imports.named(moved)
            if os.path.isfile(imports.target(name, file))
        ]
    elif root or file.name.lower() == _SKILL:
        found += [
            f"{text} moves to a successor, where the client does not expand it. --groups can keep it in the router."
            for text in dict.fromkeys(_EXPANDED.findall(moved))
        ]
    if fs.is_link_at(file):
        real_file, folder = printable(fs.real(file)), printable(file.parent)
        found.append(f"The router is written through a link to {real_file}. Its links hold only from {folder}.")
    return found
