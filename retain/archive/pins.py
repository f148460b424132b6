"""The pins of each machine, kept in the archive so that a prune on another machine honours them."""

import os
from pathlib import Path

import msgspec

from retain.archive.runs import Archive
from retain.base import formats, fs, machine
from retain.base.errors import DamagedFileError

FOLDER = "pins"
_ADVICE = "It holds the pins of one machine. The next apply there writes it anew; if that machine is gone, delete it."


class Pins(msgspec.Struct, frozen=True):
    version: int
    host: str  # for people, as `user@host`
    sessions: list[str]


def publish(archive: Archive, sessions: set[str]) -> None:
    """Say which sessions this machine has pinned. The caller holds the archive's lock."""
    folder = fs.extended(archive.root / FOLDER)
    path, pins = (
        folder / f"{machine.machine_id()}.json",
        Pins(formats.VERSION, machine.user_at_host(), sorted(sessions)),
    )
    fs.discard_temporary(folder, deep=False)
    if _says(path, pins):
        return
    archive.require()
    for made in fs.make_folders(fs.extended(archive.root), FOLDER):
        fs.sync_folder(made.parent)
    formats.write_json(path, pins)


def of_other_machines(archive: Archive) -> set[str]:
    """Raises RetainError if a machine's pins cannot be read, since anything may then be pinned."""
    paths = fs.extended(archive.root / FOLDER).glob("????????.json")
    others = [path for path in paths if path.stem != machine.machine_id() and not path.name.startswith(".")]
    return {session for path in others for session in formats.read_json(path, Pins, _ADVICE).sessions}


def of_machine(archive: Archive, id: str) -> set[str]:
    """Raises RetainError."""
    paths = (path for path in fs.extended(archive.root / FOLDER).glob("*.json") if path.stem == id)
    return {session for path in paths for session in formats.read_json(path, Pins, _ADVICE).sessions}


def _says(path: Path, pins: Pins) -> bool:
    if not os.path.lexists(path):
        return not pins.sessions
    try:
        return formats.read_json(path, Pins, _ADVICE) == pins
    except DamagedFileError:
        return False
