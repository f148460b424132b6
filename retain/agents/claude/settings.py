"""The client's settings files."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from retain.agents.claude import settings_places
from retain.base import fs
from retain.base.errors import RetainError

LIMIT = 16 * fs.MIB
DOCTOR = "claude doctor"  # the client's own command that names what is wrong in its settings
# The setting with its JSON string, as in `"autoMemoryDirectory": "~/notes"`.
_MEMORY_SETTING = re.compile(rb'"autoMemoryDirectory"\s*:\s*("(?:[^"\\]|\\.)*")')


def user_file(claude_dir: Path) -> Path:
    return Path(settings_places.of_user(str(claude_dir)))


def project_files(project: fs.AnyPath) -> list[Path]:
    """In rising order of precedence."""
    return [Path(file) for file in settings_places.of_project(str(project))]


def managed_files() -> list[Path]:
    """In rising order of precedence. They override all others."""
    return [Path(file) for file in settings_places.managed()]


def existing_files(claude_dir: Path, projects: Iterable[fs.AnyPath]) -> list[Path]:
    """For one project, they are in rising order of precedence."""
    of_projects = [file for project in projects for file in project_files(project)]
    files = [user_file(claude_dir), *of_projects, *managed_files()]
    return [file for file in dict.fromkeys(files) if os.path.exists(file)]


def read(path: Path) -> dict[str, Any]:
    return _parse(_text(path), path)


def edit(path: Path, change: Callable[[dict[str, Any]], object]) -> None:
    """Change a file atomically. Its other keys, their order, its indent and its line ends stay."""
    expected = fs.read_bytes(path, LIMIT) if os.path.exists(path) else None
    before = _text(path)
    values = _parse(before, path)
    change(values)
    indent = re.search(r'\n([ \t]+)"', before)  # the white space before the first key
    text = json.dumps(values, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    # Half a surrogate pair goes back to its JSON escape.
    data = text.replace("\n", "\r\n" if "\r\n" in before else "\n").encode(errors="backslashreplace")
    fs.write_atomic(path, data, expected=expected)


def _text(path: Path) -> str:
    return fs.read_text(path, LIMIT) if os.path.exists(path) else ""


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a JSON number")


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(text, parse_constant=_refuse) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise RetainError(f"{path} is not valid JSON ({error}), so the client ignores it. Correct it.") from None
    if not isinstance(settings, dict):
        raise RetainError(f"{path} does not hold a JSON object, so the client ignores it. Correct it.")
    return settings


def memory_folder(value: object) -> Path | None:
    """The folder that `autoMemoryDirectory` names. The client ignores a relative one."""
    if not isinstance(value, str) or "\0" in value or not os.path.isabs(os.path.expanduser(value)):
        return None
    return fs.absolute(value)


def memory_folders(files: Iterable[Path]) -> list[Path]:
    """Every store that these files name. A syntax error elsewhere in a file must not cost a store its protection."""
    found = []
    for file in files:
        try:
            found += [memory_folder(json.loads(value)) for value in _MEMORY_SETTING.findall(fs.read_bytes(file, LIMIT))]
        except (OSError, ValueError):  # the reader of the sweep reports a file that cannot be read
            continue
    return [folder for folder in dict.fromkeys(found) if folder]
