"""Skills, commands and agents, of which a session loads only the description, as measured on version 2.1.358."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from retain.agents.claude import loader, paths
from retain.agents.claude.context import sources
from retain.agents.claude.context.sources import LoadedFiles, Source
from retain.system import fs

_LONGEST = 1536
_LONGEST_FIRST_LINE = 100


def gather(claude_dir: Path, cwd: Path) -> LoadedFiles:
    found = LoadedFiles()
    names: set[str] = set()
    for folder in [claude_dir / "skills", *_project_folders(cwd, "skills")]:
        for skill in found.entries(folder):
            _add(found, skill / "SKILL.md", "skill", skill.name, names)
    for folder in [claude_dir / "commands", *_project_folders(cwd, "commands")]:
        for path in _markdown(found, folder):
            named = path.parent if path.name == "SKILL.md" else path.with_suffix("")
            _add(found, path, "command", ":".join(named.parts[len(folder.parts) :]), names)
    # Of two agents with one name the project's wins; of two skills or commands, the user's.
    names = set()
    for folder in [*_project_folders(cwd, "agents"), claude_dir / "agents"]:
        for path in _markdown(found, folder):
            _add(found, path, "agent", "", names)
    return found


def _project_folders(cwd: Path, name: str) -> list[Path]:
    """Nearest first. Unlike the chain of instructions, this ends at the top of the checkout, or below home."""
    top, home = sources.checkout(cwd), fs.real("~")
    folders = list(takewhile(lambda folder: folder not in (home, top and top.parent), (cwd, *cwd.parents)))
    if top and top != home and not os.path.isdir(top / ".claude" / name):
        folders.append(paths.main_root(cwd))
    return [folder / ".claude" / name for folder in dict.fromkeys(folders)]


def _markdown(found: LoadedFiles, folder: Path) -> Iterator[Path]:
    return (path for path in found.walk(folder) if path.suffix == ".md")


def _add(found: LoadedFiles, path: Path, kind: str, name: str, names: set[str]) -> None:
    if (data := found.read(path)) is None:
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
        found.loaded.append(Source(path, kind, len(description.encode()), [loader.Line(1, description)]))


def _description(text: str, fields: dict[str, str]) -> str:
    first_line = text[loader.front_matter_end(text) :].strip().partition("\n")[0].lstrip("# ").rstrip()
    parts = [fields.get("description") or first_line[:_LONGEST_FIRST_LINE], fields.get("when_to_use")]
    return " - ".join(filter(None, parts))[:_LONGEST]
