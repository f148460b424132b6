"""Where the unknown bytes lie, by folders that a person would recognise."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from retain.sessions.scan import Other

_DEEPEST = 3  # `plugins/cache/temp_git_1/` is named, and not the `.git/objects/` in it
# A folder is named by its parts if one of them has this share of its bytes. So `plugins/cache/` with 500 small
# clones is named as a whole, and with one large clone, that clone is.
_STANDS_OUT = 0.25


class UnknownFolder(NamedTuple):
    path: str  # it ends in `/`, unless it is a single file
    files: int
    bytes: int


def largest_first(unknown: list[Other]) -> list[UnknownFolder]:
    """Each file is counted once."""
    named = (folder for path, files in _parts(unknown, 1).items() for folder in _named(path, files, 1))
    return sorted(named, key=lambda folder: (-folder.bytes, folder.path))


def _named(path: str, files: list[Other], depth: int) -> Iterator[UnknownFolder]:
    size = _size(files)
    parts = _parts(files, depth + 1) if path.endswith("/") and depth < _DEEPEST else {}
    largest_folder = max((_size(inside) for name, inside in parts.items() if name.endswith("/")), default=0)
    if largest_folder > size * _STANDS_OUT:
        for name, inside in parts.items():
            yield from _named(name, inside, depth + 1)
    else:
        yield UnknownFolder(path, len(files), size)


def _parts(files: list[Other], depth: int) -> dict[str, list[Other]]:
    """By the first `depth` names of their paths."""
    parts = defaultdict(list)
    for file in files:
        names = file.path.split("/")
        parts["/".join(names[:depth]) + "/" if len(names) > depth else file.path].append(file)
    return parts


def _size(files: list[Other]) -> int:
    return sum(file.size for file in files)
