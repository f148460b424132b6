"""The sessions that were last seen in an agent's folder, so that one which disappears is noticed.

Each session start reads this, so it imports nothing of the archive.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from retain.errors import DamagedFileError, RetainError
from retain.state import Instant
from retain.system import formats, fs, locks, own_folders, units

if TYPE_CHECKING:
    from retain.classify.survey import Survey

REPORTED_FOR = timedelta(days=30)  # after this, a vanished session is forgotten, and its copy stays
LOCK = "census"
_LOCK_WAIT = 5  # seconds


class Seen(msgspec.Struct, omit_defaults=True):
    path: str  # of the transcript, below the agent's folder
    size: int
    cwd: str | None = None
    copied: int | None = None  # the size of its copy, for when the archive's drive is away
    noticed: Instant | None = None  # when it was first found to be missing
    told: bool = False  # whether a session start has said so


class Census(msgspec.Struct):
    version: int
    claude_dir: str
    sessions: dict[str, Seen] = {}

    @property
    def missing(self) -> dict[str, Seen]:
        return {id: seen for id, seen in self.sessions.items() if seen.noticed}

    def _add(self, present: Mapping[str, Seen]) -> None:
        """The scan may be some moments old, so a session that is new to us is looked for again."""
        for id, now in present.items():
            known = self.sessions.get(id)
            if known and not known.noticed:
                known.path, known.size, known.cwd = now.path, now.size, now.cwd or known.cwd
            elif os.path.lexists(self._place(now)):
                self.sessions[id] = Seen(now.path, now.size, now.cwd, known.copied if known else None)

    def take(self, present: Mapping[str, Seen]) -> None:
        """Note the sessions of a scan of the whole folder, and which of the earlier ones are missing."""
        self._add(present)
        now = units.now()
        for id, seen in list(self.sessions.items()):
            if seen.noticed and now - seen.noticed > REPORTED_FOR:
                del self.sessions[id]
            elif id not in present and not seen.noticed and self._is_gone(seen):
                seen.noticed = now

    def forget(self, ids: Iterable[str]) -> None:
        for id in ids:
            self.sessions.pop(id, None)

    def _place(self, seen: Seen) -> Path:
        return fs.extended(Path(self.claude_dir, seen.path))

    def _is_gone(self, seen: Seen) -> bool:
        """Not if its folder cannot be read, or lies behind a link to a drive that is away."""
        place = self._place(seen)
        try:
            os.lstat(place)
        except (FileNotFoundError, NotADirectoryError):
            return not any(fs.is_link_at(above) and not os.path.exists(above) for above in place.parents)
        except OSError:
            return False
        return False


def seen_in(found: "Survey") -> dict[str, Seen]:
    return {
        session.key: Seen(session.lead.path, session.lead.size, session.places[0].cwd if session.places else None)
        for session in found.sessions
        if session.has_transcript
    }


def exists(root: Path) -> bool:
    return os.path.exists(_path(root))


@contextmanager
def editing(root: Path) -> Iterator[Census]:
    """On a full disk the changes are not saved, and the next look finds them again."""
    with locks.hold(locks.own(LOCK), _LOCK_WAIT, if_writable=True):
        census = _load(root)
        before = msgspec.json.encode(census) if exists(root) else None
        yield census
        if msgspec.json.encode(census) != before:
            with suppress(OSError):
                folder().mkdir(0o700, exist_ok=True)
                fs.discard_temporary(folder(), deep=False)
                formats.write_json(_path(root), census)


def forget(root: Path, ids: Iterable[str]) -> None:
    """For the sessions that retain itself has taken."""
    if exists(root):
        with suppress(OSError, RetainError), editing(root) as census:
            census.forget(ids)


def folder() -> Path:
    return own_folders.data_dir() / "sessions"


def _path(root: Path) -> Path:
    return folder() / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"


def _load(root: Path) -> Census:
    """A damaged one is begun anew, since the next look at the folder fills it."""
    if exists(root):
        with suppress(DamagedFileError):
            return formats.read_json(_path(root), Census, "Delete it, and retain begins it anew.")
    return Census(formats.VERSION, str(root))
