"""What may be split, and where successors can lie without being loaded."""

import os
import re
from pathlib import Path

from retain.agents.claude.context import imports
from retain.agents.claude.paths import INDEX
from retain.errors import RetainError, cause
from retain.memory.notes.store import LARGEST_FILE
from retain.system import fs

_LOADED_FOLDERS = ("rules", "commands", "agents")
_INSTRUCTIONS = ("claude.md", "claude.local.md", "agents.md")
_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt")
_EXPANDED = re.compile(r"\$ARGUMENTS|\$\{CLAUDE_\w+\}|(?<!\S)!`[^`\n]+`")


def read_original(file: Path) -> str:
    if INDEX.lower() in (file.name.lower(), fs.real(file).name.lower()):
        raise RetainError(
            f"{file} is an index, and a session would not see what moved out of it. "
            "To make it smaller, use `retain memory index` with --rebuild or --tiered."
        )
    if os.path.isdir(file):
        raise RetainError(f"{file} is a folder. Name one Markdown file in it, such as its SKILL.md.")
    try:
        text = fs.read_bytes(fs.extended(file), LARGEST_FILE).decode()
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        step = f"Name a regular Markdown file of at most {LARGEST_FILE // fs.MIB} MiB that you can read."
        raise RetainError(f"Cannot read {file}: {cause(error)}. {step}") from None
    if "\0" in text:
        raise RetainError(f"{file} is not UTF-8 text. Save it as UTF-8, and try again.")
    if file.suffix.lower() not in _SUFFIXES:
        raise RetainError(f"{file} is not named as Markdown, so a `#` may be a comment. If it is, end its name in .md.")
    return text


def loaded_root(folder: Path, claude_dir: Path) -> Path | None:
    """The folder, at or above this one, in which the client takes each Markdown file as a rule, command or agent."""
    for place in (folder, *folder.parents, fs.real(folder), *fs.real(folder).parents):
        is_owned = place.parent.name.lower() == ".claude" or os.path.isdir(place.parent / ".claude-plugin")
        if place.name.lower() in _LOADED_FOLDERS and (is_owned or fs.real(place.parent) == claude_dir):
            return place
    # Any of them may be a link to a folder of another name.
    owners = (claude_dir, *(place / ".claude" for place in (Path.cwd(), *Path.cwd().parents)))
    roots = (owner / name for owner in owners for name in _LOADED_FOLDERS)
    return next((root for root in roots if fs.real(folder).is_relative_to(fs.real(root))), None)


def whereabouts(folder: Path, root: Path, claude_dir: Path) -> str:
    """A relative link tells too little to an agent that is given a text without its path."""
    project, home = fs.real(root.parent.parent), fs.real("~")
    if root.parent.name == ".claude" and fs.real(root.parent) != claude_dir and folder.is_relative_to(project):
        return f"The files are in `{folder.relative_to(project).as_posix()}/`, from the top of the project."
    shown = f"~/{folder.relative_to(home).as_posix()}" if folder.is_relative_to(home) else folder.as_posix()
    return f"The files are in `{shown}/`."


def cautions(file: Path, root: Path | None, moved: str) -> list[str]:
    """What the client does with text in this file, and will not do with it in a successor."""
    found = []
    if file.name.lower() in _INSTRUCTIONS or (root and root.name.lower() == "rules"):
        found.append("A section that moves binds only a session that reads it. --groups can keep some in the router.")
        found += [
            f"The import @{name} moves to a successor, where it does not load."
            for name in imports.named(moved)
            if os.path.isfile(imports.target(name, file))
        ]
    elif root or file.name.lower() == "skill.md":
        found += [
            f"{text} moves to a successor, where the client does not expand it. --groups can keep it in the router."
            for text in dict.fromkeys(_EXPANDED.findall(moved))
        ]
    if fs.is_link_at(file):
        found.append(
            f"The router is written through a link to {fs.real(file)}. Its links hold only from {file.parent}."
        )
    return found
