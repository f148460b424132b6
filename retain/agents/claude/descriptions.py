"""Skills, commands and agents, of which a session loads only the description, as measured on version 2.1.358."""

import os
from collections.abc import Iterator
from pathlib import Path

from retain.agents.claude import loader, paths, sources
from retain.agents.claude.sources import LoadedFiles, Source
from retain.agents.claude.store_layout import SKILL_FILE
from retain.base import fs

_LONGEST = 1536  # The client cuts a description off after this many characters.
_LONGEST_FIRST_LINE = 100  # The first line stands in for a description that is missing.


def gather(claude_dir: Path, cwd: Path) -> LoadedFiles:
    """Of two skills or commands with one name, the user's wins. Of two agents, the project's does."""
    found = LoadedFiles()
    command_names: set[str] = set()  # A skill is called as a command is, so they share their names.
    for folder in [claude_dir / "skills", *_project_folders(cwd, "skills")]:
        for skill in found.entries(folder):
            _add(found, skill / SKILL_FILE, "skill", skill.name, command_names)
    for folder in [claude_dir / "commands", *_project_folders(cwd, "commands")]:
        for path in _markdown(found, folder):
            _add(found, path, "command", _command_name(path, folder), command_names)
    agent_names: set[str] = set()
    for folder in [*_project_folders(cwd, "agents"), claude_dir / "agents"]:
        for path in _markdown(found, folder):
            _add(found, path, "agent", "", agent_names)
    return found


def _command_name(path: Path, commands: Path) -> str:
    """`git:push` for `commands/git/push.md`, and also for `commands/git/push/SKILL.md`."""
    named = path.parent if path.name == SKILL_FILE else path.with_suffix("")
    return ":".join(named.relative_to(commands).parts)


def _project_folders(cwd: Path, name: str) -> list[Path]:
    """Nearest first. Unlike the chain of instructions, this ends at the top of the checkout, or below home."""
    top, home = sources.checkout(cwd), fs.real("~")
    above_the_checkout = top.parent if top else None
    folders = []
    for folder in (cwd, *cwd.parents):
        if folder in (home, above_the_checkout):
            break
        folders.append(folder)
    # A worktree that has no such folder uses that of its main checkout.
    if top and top != home and not os.path.isdir(top / ".claude" / name):
        folders.append(paths.main_root(cwd))
    return [folder / ".claude" / name for folder in dict.fromkeys(folders)]


def _markdown(found: LoadedFiles, folder: Path) -> Iterator[Path]:
    return (path for path in found.walk(folder) if path.suffix == ".md")


def _add(found: LoadedFiles, path: Path, kind: str, name: str, names: set[str]) -> None:
    """With no `name`, that of the front matter counts. `names` has those that are taken, and gains this one."""
    data = found.read(path)
    if data is None:
        return
    text = data.decode(errors="replace")
    fields = sources.header(text)
    name = name or fields.get("name", "")
    if kind == "agent" and not (name and fields.get("description")):
        found.skip(path, "lacks a name or a description")
    elif name in names:
        found.skip(path, "another has the same name")
    elif kind == "skill" and sources.is_scoped(text):
        found.skip(path, "waits for a file in its paths")
    elif kind != "agent" and fields.get("disable_model_invocation", "").lower() == "true":
        names.add(name)
        found.skip(path, "disable-model-invocation is set")
    else:
        names.add(name)
        description = fields["description"] if kind == "agent" else _description(text, fields)
        size = len(description.encode(errors="replace"))
        found.loaded.append(Source(path, kind, size, [loader.Line(1, description)]))


def _description(text: str, fields: dict[str, str]) -> str:
    body = text[loader.front_matter_end(text) :].strip()
    first_line, _, _ = body.partition("\n")
    description = fields.get("description") or first_line.lstrip("# ").rstrip()[:_LONGEST_FIRST_LINE]
    parts = [part for part in (description, fields.get("when_to_use")) if part]
    return " - ".join(parts)[:_LONGEST]
