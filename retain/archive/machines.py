"""What a new machine must know of an old one, besides its runs and history: `machines/<machine>-<folder>.json`."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from retain.archive.copies.stored import Copies
from retain.archive.runs import Archive
from retain.base import formats, fs
from retain.base.errors import RetainError
from retain.base.state import Move

FOLDER = "machines"
_ADVICE = "The next copy from its machine writes it anew. If that machine is gone, delete it."


class Machine(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    machine: str
    host: str  # for people, as `user@host`
    home: str
    claude_dir: str
    projects: list[str]
    moves: list[Move]


def publish(archive: Archive, record: Machine) -> None:
    """It forgets no project, since this may be a fresh installation under the old name."""
    name = Copies.own(archive, Path(record.claude_dir)).folder.name
    path = fs.extended(archive.require().root / FOLDER / f"{name}.json")
    fs.discard_temporary(path.parent, deep=False)
    with suppress(RetainError):
        if os.path.lexists(path):
            earlier = formats.read_json(path, Machine, _ADVICE)
            record = replace(record, projects=sorted({*record.projects, *earlier.projects}))
            if record == earlier:
                return
    for made in fs.make_folders(fs.extended(archive.root), FOLDER):
        fs.sync_folder(made.parent)
    formats.write_json(path, record)


def all_in(archive: Archive, problem: Callable[[str], object]) -> Iterator[Machine]:
    for path in sorted(fs.extended(archive.root / FOLDER).glob("[!.]*.json")):
        try:
            yield formats.read_json(path, Machine, _ADVICE)
        except RetainError as error:
            problem(str(error))
