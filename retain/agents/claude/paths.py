"""How the client names its folders."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath

from retain.system import fs

INDEX = "MEMORY.md"
_LONGEST_SLUG = 200


@cache
def slug(path: fs.AnyPath) -> str:
    """The name of the project folder for a real path. It cannot be turned back."""
    text = str(path)
    name = re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", text)
    if len(name) <= _LONGEST_SLUG:
        return name
    code = 0
    for unit in memoryview(text.encode("utf-16", "surrogatepass")[2:]).cast("H"):
        code = (31 * code + unit) % 2**32
    code, digits = min(code, 2**32 - code), ""
    while code or not digits:
        code, digit = divmod(code, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:_LONGEST_SLUG]}-{digits}"


def lineage(cwd: str) -> Iterator[str]:
    """A recorded path and its ancestors, by the rules of the system that wrote it."""
    path = PureWindowsPath(cwd) if re.match(r"[A-Za-z]:|\\\\", cwd) else PurePosixPath(cwd)
    yield cwd
    yield from map(str, path.parents)


def project_path(cwd: str, folder_name: str) -> str:
    """Where a session began. Its last records may name a subfolder that it changed into."""
    return next((path for path in lineage(cwd) if slug(path) == folder_name), cwd)


def main_root(cwd: Path) -> Path:
    """The folder that memory goes by: the main checkout of the git repository, else `cwd`."""
    for folder in (cwd, *cwd.parents):
        dot_git = folder / ".git"
        if os.path.isdir(dot_git):
            return folder
        if os.path.isfile(dot_git):
            try:
                private = folder / os.fsdecode(fs.read_bytes(dot_git, fs.MIB)).removeprefix("gitdir:").strip()
                common = fs.real(private / os.fsdecode(fs.read_bytes(private / "commondir", fs.MIB)).strip())
            except (OSError, ValueError):  # a submodule has no common folder
                return folder
            return common.parent if common.name == ".git" else common
    return cwd
