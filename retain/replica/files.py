"""The files of an archive, and the names that they have in its replica."""

import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from retain.archive import layout, machines, pins
from retain.archive.runs import Archive
from retain.base import fs, own_folders
from retain.sessions import forgotten

HISTORY = "history"
REPLACED = "replaced"  # in the replica alone: each file that had to give way, under the time at which it did
_SENT_FOLDERS = (layout.RUNS, layout.COPIES, HISTORY, pins.FOLDER, machines.FOLDER)
_STAGING = "replica-staging-"  # begins the name of a temporary folder in the data folder
_LONGEST_NAME = 140  # bytes; `crypt` makes a name longer, and most servers take 255
_KEPT_OF_A_NAME = 60
# Control characters, bytes that are not UTF-8, and the signs with which rclone itself escapes names.
_UNFIT = re.compile("[\x00-\x1f\x7f\udc80-\udcff\u201b\u2400-\u2421\uff0e\uff0f]")

Stamp = tuple[int, int]  # a file's size, and its mtime in nanoseconds


def listed(archive: Archive) -> dict[str, Stamp]:
    """By their paths in the archive. No link is followed."""
    top = os.fspath(fs.extended(archive.root))
    records = Path(top, forgotten.FOLDER).glob("*.json")  # its subfolders are on their way to the trash
    paths = [layout.MARKER, *(f"{forgotten.FOLDER}/{file.name}" for file in records)]
    for name in _SENT_FOLDERS:
        for folder, names in fs.walk(archive.root / name):
            prefix = folder[len(top) :].replace(os.sep, "/").lstrip("/")
            paths += [f"{prefix}/{each}" for each in names if not fs.TEMPORARY.fullmatch(each)]
    return {path: stamp for path in paths if (stamp := stamp_of(top, path))}


def stamp_of(top: fs.AnyPath, path: str) -> Stamp | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.lstat(os.path.join(top, path.replace("/", os.sep)))
        return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None
    return None


def unit_of(path: str) -> str:
    """The folder of the run, the copy or the mirror that a file belongs to. Any other file stands alone."""
    depth = {layout.RUNS: 2, layout.COPIES: 3, HISTORY: 2}.get(path.partition("/")[0])
    return "/".join(path.split("/")[:depth])


def is_a_record(path: str) -> bool:
    """Whether a file says what others hold. It is sent only after they have arrived."""
    inside = path[len(unit_of(path)) + 1 :]
    return not inside.startswith("objects/") if path.startswith(HISTORY) else "/" not in inside


def name_in_replica(path: str) -> str:
    """The same path, unless a part of it is too long or too odd for a remote."""
    return "/".join(map(_fit, path.split("/")))


@lru_cache(maxsize=4096)
def _fit(name: str) -> str:
    if not _UNFIT.search(name) and len(name.encode()) <= _LONGEST_NAME:
        return name
    start = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:_KEPT_OF_A_NAME]
    return f"{start}~{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"


def discard_staged() -> None:
    """Clear what a push that was killed has left. The caller holds the replica's lock."""
    for folder in own_folders.data_dir().glob(f"{_STAGING}*"):
        for top, names in reversed(list(fs.walk(folder))):
            for name in names:
                fs.discard(os.path.join(top, name))
            fs.remove_if_empty(Path(top))


@contextmanager
def as_named_in_replica(archive: Archive, paths: list[str]) -> Iterator[list[tuple[Path, dict[str, str]]]]:
    """Folders from which rclone can send these files, each with the paths by their names in the replica.

    The few whose names differ are copied into a folder of their own.
    """
    by_name = {name_in_replica(path): path for path in paths}
    renamed = {name: path for name, path in by_name.items() if name != path}
    plain = {name: path for name, path in by_name.items() if name == path}
    if not renamed:
        yield [(archive.root, plain)] if plain else []
        return
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=own_folders.data_dir()) as scratch:
        for name, path in renamed.items():
            with suppress(OSError):  # it is then reported as not sent
                staged = fs.extended(Path(scratch, name))
                staged.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(fs.extended(archive.root / path), staged)
        yield [(root, names) for root, names in ((archive.root, plain), (Path(scratch), renamed)) if names]
