"""What a Codex session loads at its start, and what Codex cuts from it."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from retain.agents.claude.loaded_at_start import LoadedFile, LoadedFiles
from retain.agents.claude.loader import Line
from retain.agents.codex import layout
from retain.base.errors import RetainError

PROJECT_BUDGET = 32_768  # bytes, for all the files of a project together
SUMMARY_BUDGET = 10_000  # bytes, half from its start and half from its end
_BUDGET_KEY = "project_doc_max_bytes"
_NAMES = ("AGENTS.override.md", "AGENTS.md")


class Cut(NamedTuple):
    path: Path
    kind: str
    lost: int  # bytes
    first_line: int
    last_line: int
    budget: int


def gather(root: Path, cwd: Path) -> tuple[LoadedFiles, list[Cut]]:
    """Raises RetainError if the settings are broken."""
    found, values = LoadedFiles(), _settings_in(root)
    _users_own(found, root)
    folders = _from_the_project_root(cwd, values)
    trust = _trust(values, folders)
    if trust == "trusted":
        for folder in folders:
            values = _merged(values, _settings_in(folder / ".codex"))
    cuts = _of_the_project(found, folders, values, is_untrusted=trust == "untrusted")
    return found, cuts + _summary(found, root, values)


def _settings_in(folder: Path) -> dict[str, Any]:
    path = folder / layout.NAME
    values = layout.read_settings(path)
    budget = values.get(_BUDGET_KEY, 0)
    if type(budget) is not int or budget < 0:
        raise RetainError(f"{_BUDGET_KEY} in {path} is not a number of bytes, so Codex does not start. Correct it.")
    return values


def _users_own(found: LoadedFiles, root: Path) -> None:
    """It has no limit."""
    for path in (root / name for name in _NAMES):
        data = b"" if found.loaded else found.read(path) or b""
        if data.strip():
            found.loaded.append(_source(path, "user", data, data))
        else:
            found.skip(path, f"{_NAMES[0]} takes its place" if found.loaded else "empty")


def _of_the_project(
    found: LoadedFiles, folders: list[Path], values: dict[str, Any], *, is_untrusted: bool
) -> list[Cut]:
    budget = values.get(_BUDGET_KEY, PROJECT_BUDGET)
    names, left, cuts = [*_NAMES, *_texts(values.get("project_doc_fallback_filenames"))], budget, []
    for folder in folders:
        first, *passed_over = [folder / name for name in names if os.path.isfile(folder / name)] or [folder / names[1]]
        for path in passed_over:
            found.skip(path, f"{first.name} takes its place")
        data = b"" if is_untrusted else found.read(first) or b""
        if not data.strip():
            found.skip(first, "the project is marked untrusted" if is_untrusted else "empty")
            continue
        kept = data[:left]
        if kept:
            found.loaded.append(_source(first, "project", data, kept, folder))
        else:
            found.skip(first, "the limit is used up")
        if len(kept) < len(data.rstrip()):
            cuts.append(_cut(first, "project", data, len(kept), len(data), budget))
        left -= len(kept)
    return cuts


def _summary(found: LoadedFiles, root: Path, values: dict[str, Any]) -> list[Cut]:
    path = root / layout.MEMORIES / "memory_summary.md"
    found.skip(root / layout.MEMORIES / "MEMORY.md", "read on demand")
    if _table(values, "features").get("memories") is not True:
        found.skip(path, "features.memories is off")
        return []
    if _table(values, "memories").get("use_memories") is False:
        found.skip(path, "memories.use_memories is off")
        return []
    data = found.read(path) or b""
    text, half = data.strip(), SUMMARY_BUDGET // 2
    if not text:
        found.skip(path, "empty")
        return []
    is_whole = len(text) <= SUMMARY_BUDGET
    found.loaded.append(_source(path, "memory", data, text if is_whole else text[:half] + text[-half:]))
    start = len(data) - len(data.lstrip())
    return [] if is_whole else [_cut(path, "memory", data, start + half, start + len(text) - half, SUMMARY_BUDGET)]


def _from_the_project_root(cwd: Path, values: dict[str, Any]) -> list[Path]:
    """Outside a project, only the folder itself counts."""
    markers = _texts(values.get("project_root_markers", [".git"]))
    upwards = [cwd, *cwd.parents]
    is_root = [any(os.path.exists(folder / marker) for marker in markers) for folder in upwards]
    return upwards[is_root.index(True) :: -1] if any(is_root) else [cwd]


def _trust(values: dict[str, Any], folders: list[Path]) -> object:
    projects = {os.path.normcase(path): own for path, own in _table(values, "projects").items()}
    levels = (_table(projects, os.path.normcase(folder)).get("trust_level") for folder in (folders[-1], folders[0]))
    return next(filter(None, levels), None)


def _merged(values: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    return values | {key: _table(values, key) | each if isinstance(each, dict) else each for key, each in more.items()}


def _table(values: dict[str, Any], key: str) -> dict[str, Any]:
    value = values.get(key)
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> list[str]:
    return (
        [each for each in value if isinstance(each, str) and each and "\0" not in each]
        if isinstance(value, list)
        else []
    )


def _source(path: Path, kind: str, data: bytes, kept: bytes, folder: Path | None = None) -> LoadedFile:
    lines = [Line(number, text) for number, text in enumerate(kept.decode(errors="replace").split("\n"), 1)]
    return LoadedFile(path, kind, len(data), lines, data.decode(errors="replace"), folder=folder)


def _cut(path: Path, kind: str, data: bytes, start: int, end: int, budget: int) -> Cut:
    return Cut(path, kind, end - start, data.count(b"\n", 0, start) + 1, data.count(b"\n", 0, end - 1) + 1, budget)
