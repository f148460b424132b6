"""`retain context`: all that a session loads at its start, and what in it deserves a look."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from retain.agents import registry
from retain.agents.claude import injected_blocks, loaded_at_start, loader, paths, stores
from retain.agents.claude.loaded_at_start import LoadedFile, LoadedFiles, Skipped
from retain.agents.codex import context as codex
from retain.base import config, fs, units
from retain.base.errors import RetainError, UsageError

BLOATED = 40_000  # bytes
HUGE_LINE = 5_000  # bytes: several times a long paragraph
CROWDED = 20_000  # bytes of descriptions
_SHORTEST_COPY = 40  # characters; a few words, such as `Run the tests.`, could be in two files by chance


class ContextFinding(NamedTuple):
    rule: str
    severity: str
    subject: Path
    message: str


class Context(NamedTuple):
    folder: Path
    loaded: list[LoadedFile]
    skipped: list[Skipped]
    findings: list[ContextFinding]


def context(folder: Path, claude_dir: Path | None, agent: str | None) -> Context:
    cwd = fs.real(folder)
    if not os.path.isdir(cwd):
        raise RetainError(f"There is no folder {cwd}. Name the folder in which a session starts.")
    client = registry.chosen(agent or "claude")
    root = fs.real(claude_dir) if claude_dir else client.usual_folder()
    if claude_dir and not os.path.isdir(root):
        raise RetainError(f"There is no folder {root}. Name the agent's folder with --claude-dir.")
    if client.name == "codex":
        return _of_codex(root, cwd)
    if not client.has_managed_stores:
        raise UsageError(f"{client.title} cuts nothing from what it loads. Its own `/memory list` names the files.")
    chain, described = loaded_at_start.instructions(root, cwd), loaded_at_start.descriptions(root, cwd)
    memory, cut = _index(root, cwd)
    loaded = [*chain.loaded, *memory.loaded, *described.loaded]
    skipped = _once([*chain.skipped, *memory.skipped, *described.skipped, *loaded_at_start.below(cwd)], loaded)
    findings = [
        *(_unloadable(item) for item in skipped if item.is_fault),
        *cut,
        *_above(chain.loaded, cwd),
        *_injected(chain.loaded, root),
        *(finding for source in [*chain.loaded, *memory.loaded] for finding in _bloat(source)),
        *_crowded(described.loaded, cwd),
    ]
    return Context(cwd, loaded, skipped, findings)


def _of_codex(root: Path, cwd: Path) -> Context:
    found, cuts = codex.gather(root, cwd)
    skipped = _once(found.skipped, found.loaded)
    findings = [
        *(_unloadable(item) for item in skipped if item.is_fault),
        *map(_cut_by_codex, cuts),
        *(finding for source in found.loaded for finding in _bloat(source)),
    ]
    return Context(cwd, found.loaded, skipped, findings)


def _cut_by_codex(cut: codex.Cut) -> ContextFinding:
    lost = f"Lines {cut.first_line:,} to {cut.last_line:,} ({cut.lost:,} bytes) are cut"
    if cut.first_line == cut.last_line:
        lost = f"Line {cut.first_line:,} has {cut.lost:,} bytes cut"
    if cut.kind == "memory":
        why = f"Codex loads only the start and the end, {cut.budget:,} bytes in all. Move text from it into MEMORY.md."
        return ContextFinding("middle-cut", "error", cut.path, f"{lost} from its middle. {why}")
    why = f"Codex loads only the first {cut.budget:,} bytes of a project's instructions, from its root down."
    step = "Shorten them, or raise `project_doc_max_bytes` in Codex's config.toml."
    return ContextFinding("instructions-over-cap", "error", cut.path, f"{lost}. {why} {step}")


def _once(skipped: list[Skipped], loaded: list[LoadedFile]) -> list[Skipped]:
    """Each file with its first reason, less those that load by another way."""
    loads = {fs.real(source.path) for source in loaded}
    first: dict[Path, Skipped] = {}
    for item in skipped:
        first.setdefault(item.path, item)
    return [item for item in first.values() if fs.real(item.path) not in loads]


def _index(claude_dir: Path, cwd: Path) -> tuple[LoadedFiles, list[ContextFinding]]:
    found, path = LoadedFiles(), stores.of_project(claude_dir, cwd) / paths.INDEX
    if reason := stores.why_off(stores.settings_for(claude_dir, cwd)):
        found.skip(path, reason)
        return found, []
    data = found.read(path) or b""
    index = loader.load(data, loader.Cap(*config.load().memory.cap))
    if index.kept:
        found.loaded.append(LoadedFile(path, "index", len(data), index.kept))
    else:
        found.skip(path, "empty")
    if index.is_whole:
        return found, []
    message = f"Loads only to line {index.last_line:,} of {index.counted[-1].number:,}."
    if index.kept[0] != index.counted[0]:
        message = "Loads only the start of its first line."
    return found, [
        ContextFinding("index-over-cap", "error", path, f"{message} `retain memory check` names what is lost.")
    ]


def _unloadable(item: Skipped) -> ContextFinding:
    return ContextFinding("cannot-load", "error", item.path, f"Does not load: {item.reason}.")


def _above(chain: list[LoadedFile], cwd: Path) -> Iterator[ContextFinding]:
    project = paths.main_root(cwd)
    if fs.real("~").is_relative_to(project):  # a home folder under git is not one project
        project = cwd
    for source in chain:
        if source.folder and source.folder in project.parents and not source.imported_by:
            message = f"Lies above the project, so every project below {source.folder} loads it."
            yield ContextFinding("above-project", "warning", source.path, f"{message} Move it, if it is meant for one.")


def _injected(chain: list[LoadedFile], claude_dir: Path) -> Iterator[ContextFinding]:
    loads = {fs.real(source.path) for source in chain}
    copied: dict[Path, dict[str, None]] = {}
    for source in chain:
        # Markers in imported code or configuration are not instructions.
        blocks = injected_blocks.blocks(source.text) if source.path.suffix.lower() in (".md", ".txt", "") else []
        for block in blocks:
            size = units.size(len(block.body.encode()))
            message = f'Lines {block.first}-{block.last} ({size}) lie between a tool\'s markers, "{block.name}".'
            yield ContextFinding("injected-block", "warning", source.path, f"{message} Check that you want them.")
        if not blocks:
            continue
        for path, text in injected_blocks.other_agents_files(source.folder or claude_dir.parent).items():
            if fs.real(path) not in loads:
                for block in _also_in(text, blocks):
                    copied.setdefault(path, {})[f'"{block.name}"'] = None
    for path, labels in copied.items():
        message = f"Gives another agent the same block: {units.some(list(labels))}."
        yield ContextFinding("injected-copy", "warning", path, message)


def _also_in(text: str, blocks: list[injected_blocks.InjectedBlock]) -> Iterator[injected_blocks.InjectedBlock]:
    """The blocks that a text holds too, under the same name or without their markers."""
    names = {block.name for block in injected_blocks.blocks(text)}
    words = " ".join(text.split())
    for block in blocks:
        has_same_words = len(block.body) >= _SHORTEST_COPY and " ".join(block.body.split()) in words
        if block.name in names or has_same_words:
            yield block


def _bloat(source: LoadedFile) -> Iterator[ContextFinding]:
    if source.loaded_size > BLOATED and source.kind != "index":
        message = f"Puts {units.size(source.loaded_size)} into every session. Move what is seldom needed into notes."
        yield ContextFinding("bloated-file", "warning", source.path, message)
    sizes = [(len(line.text.encode()), line.number) for line in source.lines]
    huge = [(size, number) for size, number in sizes if size > HUGE_LINE]
    if huge:
        size, number = max(huge)
        more = f", the longest of {len(huge):,} over {units.size(HUGE_LINE)}" if len(huge) > 1 else ""
        message = f"Line {number:,} is {units.size(size)} long{more}. Break it up, so that it can be read and edited."
        yield ContextFinding("huge-line", "warning", source.path, message)


def _crowded(described: list[LoadedFile], cwd: Path) -> Iterator[ContextFinding]:
    size = sum(source.size for source in described if source.kind != "agent")
    if size > CROWDED:
        message = f"Descriptions of skills and commands total {units.size(size)}, so the client may leave some out."
        yield ContextFinding(
            "crowded-descriptions", "warning", cwd, f"{message} Shorten them, or remove unused skills."
        )
