"""The pins of each machine, kept in the archive, so that another machine honours them and a lost state loses none."""

from contextlib import suppress
from pathlib import Path

import msgspec

from retain.base import formats, fs, machine
from retain.base.errors import RetainError
from retain.base.state import State

FOLDER = "pins"
ADVICE = "It holds the pins of one machine. The next apply there writes it anew; if that machine is gone, delete it."


class Pins(msgspec.Struct, frozen=True):
    version: int
    host: str  # for people, as `user@host`
    sessions: list[str]


def own_file(archive: Path) -> Path:
    return fs.extended(archive / FOLDER / f"{machine.machine_id()}.json")


def lost_from(known: State, archive: Path) -> set[str]:
    """This machine's pins that the archive has, and that the state has neither as pinned nor as unpinned."""
    with suppress(RetainError):  # there are none, or the drive is away
        published = formats.read_json(own_file(archive), Pins, ADVICE).sessions
        return set(published) - {id for each in known.folders.values() for id in [*each.pins, *each.released]}
    return set()
