"""What each machine tells the others through the archive: who it is, in `machines/`, and what it has pinned."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from retain.archive.copies.stored import Copies
from retain.archive.runs import Archive
from retain.base import formats, fs, machine
from retain.base.errors import DamagedFileError, RetainError
from retain.base.state import Move
from retain.sessions import pins as pinning
from retain.sessions.pins import Pins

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
    fs.make_synced_folders(fs.extended(archive.root), FOLDER)
    formats.refuse_if_newer(path)
    formats.write_json(path, record)


def all_in(archive: Archive, problem: Callable[[str], object]) -> Iterator[Machine]:
    for path in sorted(fs.extended(archive.root / FOLDER).glob("[!.]*.json")):
        try:
            yield formats.read_json(path, Machine, _ADVICE)
        except RetainError as error:
            problem(str(error))


# The pins of each machine, kept in the archive so that a prune on another machine honours them.


def publish_pins(archive: Archive, sessions: set[str]) -> None:
    """Say which sessions this machine has pinned. The caller holds the archive's lock."""
    path, pins = pinning.own_file(archive.root), Pins(formats.VERSION, machine.user_at_host(), sorted(sessions))
    fs.discard_temporary(path.parent, deep=False)
    if _says(path, pins):
        return
    archive.require()
    fs.make_synced_folders(fs.extended(archive.root), pinning.FOLDER)
    formats.write_json(path, pins)


def pins_of_other_machines(archive: Archive) -> set[str]:
    """Raises RetainError if a machine's pins cannot be read, since anything may then be pinned."""
    paths = fs.extended(archive.root / pinning.FOLDER).glob("????????.json")
    others = [path for path in paths if path.stem != machine.machine_id() and not path.name.startswith(".")]
    return _pinned_in(others)


def pins_of_machine(archive: Archive, id: str) -> set[str]:
    """Raises RetainError."""
    paths = (path for path in fs.extended(archive.root / pinning.FOLDER).glob("*.json") if path.stem == id)
    return _pinned_in(paths)


def _pinned_in(paths: Iterable[Path]) -> set[str]:
    return {session for path in paths for session in formats.read_json(path, Pins, pinning.ADVICE).sessions}


def _says(path: Path, pins: Pins) -> bool:
    if not os.path.lexists(path):
        return not pins.sessions
    try:
        return formats.read_json(path, Pins, pinning.ADVICE) == pins
    except DamagedFileError:
        return False
