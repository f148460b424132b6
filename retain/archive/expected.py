"""What each archive should hold. The record is in the data folder, so that it outlives whatever happens to the archive.

Each session start reads this, so it imports nothing that opens a run.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from retain.archive import layout
from retain.base import formats, fs, locks, own_folders
from retain.base.state import Instant
from retain.base.state_file import OnDamage, StateFile

DAMAGED, MISSING, STRAY = "damaged", "missing", "stray"
LOCK = "expected"
_LOCK_WAIT = 5  # seconds
_RECORDS = {layout.RUNS: layout.MANIFEST, layout.COPIES: layout.RECORD, layout.HISTORY: "HEAD"}


class Fault(NamedTuple):
    kind: str
    path: str
    why: str


class Content(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The bytes of one file of a copy. They are still held if any file of that session begins with them."""

    size: int
    sha256: str


class Part(msgspec.Struct, omit_defaults=True):
    """A run, the copy of one session, or the mirror of one machine's history."""

    made: Instant
    noted: Instant  # when it was first expected
    read: Instant | None = None  # when all of it was last read from the disk
    size: int = 0  # stored bytes
    keys: list[str] = []  # its sessions, and the paths of files that belong to none
    seal: str = ""  # of its record
    stamp: tuple[int, int] = (0, 0)  # the size and the time of that record
    source: str = ""  # of a copy: the whole path of its transcript, or of its only file
    branches: list[str] = []  # of a mirror
    contents: list[Content] = []  # of a copy, which may give way to a run
    lost: list[Content] = []  # those that it had before it was begun anew, and that are nowhere now
    faults: list[Fault] = []
    accepted: list[str] = []  # the paths of the faults whose loss the user has accepted
    is_beyond_repair: bool = False  # neither the source nor the replica has what it lacks

    @property
    def last_sure(self) -> datetime:
        """What was taken as found has a month to be read, from that day."""
        return self.read or self.noted


class Bookmark(msgspec.Struct):
    """A part that is too large for one slice is read in several."""

    part: str
    files_read: int
    began: Instant


class Expected(msgspec.Struct):
    version: int
    archive: str
    parts: dict[str, Part] = {}  # by their paths in the archive, such as `runs/ID`
    given_up: list[str] = []  # parts whose record is lost, as the user has accepted
    device: int | None = None  # of its volume, which tells an archive that was deleted from one that is away
    slice_read: Instant | None = None
    bookmark: Bookmark | None = None

    def by_last_reading(self) -> list[str]:
        """The runs and copies, the one that was read longest ago first."""
        stored = (name for name in self.parts if kind_of(name) != layout.HISTORY)
        return sorted(stored, key=lambda name: (self.parts[name].read is not None, self.parts[name].last_sure))


def kind_of(name: str) -> str:
    return name.partition("/")[0]


def record_of(name: str) -> str:
    """The path of the file without which a part is gone."""
    return f"{name}/{_RECORDS[kind_of(name)]}"


def stamp_of(root: Path, name: str) -> tuple[int, int] | None:
    """None if the part is gone."""
    try:
        status = os.stat(os.path.join(fs.extended(root), *record_of(name).split("/")))
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_size, status.st_mtime_ns


def names_in(root: Path) -> list[str]:
    """Of the folders that may be parts. The copies come first, since a run is there before its copies go."""
    origins = _listed(root, layout.COPIES)
    copies = [name for origin in origins for name in _listed(root, origin)]
    return [*copies, *_listed(root, layout.RUNS), *_listed(root, layout.HISTORY)]


def _listed(root: Path, folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(fs.extended(root / folder))]
    except (FileNotFoundError, NotADirectoryError):
        return []


def load(root: Path) -> Expected:
    return _file(root).load()


@contextmanager
def editing(root: Path) -> Iterator[Expected]:
    """On a full disk the changes are not saved, and the next look finds them again."""
    with locks.hold(locks.in_data_folder(LOCK), _LOCK_WAIT, if_writable=True):
        record = load(root)
        before = msgspec.json.encode(record)
        yield record
        if msgspec.json.encode(record) != before:
            with suppress(OSError):
                _file(root).save(record)


def with_other_archives(known: Iterable[Path]) -> list[Path]:
    """These, and each further archive that should hold something. So none is forgotten with a lost state file."""
    roots = list(known)
    for path in sorted(set(folder().glob("*.json")) - set(map(_path, roots))):
        record = _file_at(path, "").load_if_readable()
        if record.parts:
            roots.append(Path(record.archive))
    return roots


def folder() -> Path:
    return own_folders.data_dir() / "expected"


def _path(root: Path) -> Path:
    return folder() / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"


def _file(root: Path) -> StateFile[Expected]:
    return _file_at(_path(root), str(root))


def _file_at(path: Path, archive: str) -> StateFile[Expected]:
    """If it is damaged, the archive is taken as found once more."""
    return StateFile(
        path, Expected, lambda: Expected(formats.VERSION, archive), lock=None, on_damage=OnDamage.BEGIN_ANEW
    )
