"""The sessions that were last seen in an agent's folder, so that one which disappears is noticed.

Each session start reads this, so it imports nothing of the archive.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from retain.base import formats, fs, locks, own_folders, units
from retain.base.errors import RetainError
from retain.base.state import Instant
from retain.base.state_file import OnDamage, StateFile

if TYPE_CHECKING:
    from retain.sessions.folder_contents import FolderContents

REPORTED_FOR = timedelta(days=30)  # after this, a vanished session is forgotten, and its copy stays
_SHRUNK_REPORTED_FOR = timedelta(days=7)
LOCK = "census"
_LOCK_WAIT = 5  # seconds


class Shrunk(msgspec.Struct, omit_defaults=True):
    """A transcript that is deleted while its session is open comes back with only the later lines."""

    size: int  # before
    noticed: Instant
    told: bool = False  # as in `SeenTranscript`


class SeenTranscript(msgspec.Struct, omit_defaults=True):
    path: str  # of the transcript, below the agent's folder
    size: int
    cwd: str | None = None
    copied: int | None = None  # the size of its copy, for when the archive's drive is away
    noticed: Instant | None = None  # when it was first found to be missing
    told: bool = False  # only 0.2.0 wrote this, once a session start had said so
    mtime_ns: int = 0  # tells this transcript from an earlier one with the same id
    shrunk: Shrunk | None = None


class LastSeen(msgspec.Struct):
    version: int
    claude_dir: str
    sessions: dict[str, SeenTranscript] = {}
    damaged: list[str] = []  # the keys of the copies that `archive verify` has found damaged

    @property
    def missing(self) -> dict[str, SeenTranscript]:
        return {id: seen for id, seen in self.sessions.items() if seen.noticed}

    def _add(self, present: Mapping[str, SeenTranscript]) -> None:
        """The scan may be some moments old, so a session that is new to us is looked for again."""
        for id, now in present.items():
            known = self.sessions.get(id)
            if known and not known.noticed:
                self.renew(known, now)
            elif os.path.lexists(self._place(now)):
                self.sessions[id] = replace(now, copied=known.copied if known else None)

    def renew(self, known: SeenTranscript, now: SeenTranscript) -> None:
        if now.mtime_ns < known.mtime_ns and now.size < known.size and now.path == known.path:
            # Another command may have looked later than this one did.
            with suppress(OSError):
                now = replace(now, size=os.lstat(self._place(now)).st_size)
        # The client itself takes back a last line now and then.
        has_lost_most = now.path == known.path and now.size < known.size / 2
        if has_lost_most:
            known.shrunk = Shrunk(known.size, units.now())
        elif known.shrunk and units.now() - known.shrunk.noticed > _SHRUNK_REPORTED_FOR:
            known.shrunk = None
        known.path, known.size, known.mtime_ns, known.cwd = now.path, now.size, now.mtime_ns, now.cwd or known.cwd

    def take(self, present: Mapping[str, SeenTranscript]) -> None:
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

    def _place(self, seen: SeenTranscript) -> Path:
        return fs.extended(Path(self.claude_dir, seen.path))

    def _is_gone(self, seen: SeenTranscript) -> bool:
        """Not if its folder cannot be read, or lies behind a link to a drive that is away."""
        place = self._place(seen)
        try:
            os.lstat(place)
        except (FileNotFoundError, NotADirectoryError):
            return not any(fs.is_link_at(above) and not os.path.exists(above) for above in place.parents)
        except OSError:
            return False
        return False


def seen_in(found: "FolderContents") -> dict[str, SeenTranscript]:
    return {
        session.key: SeenTranscript(
            path=session.lead.path,
            size=session.lead.size,
            cwd=session.places[0].cwd if session.places else None,
            mtime_ns=session.lead.mtime_ns,
        )
        for session in found.sessions
        if session.has_transcript
    }


def exists(root: Path) -> bool:
    return os.path.exists(_path(root))


@contextmanager
def editing(root: Path) -> Iterator[LastSeen]:
    """On a full disk the changes are not saved, and the next look finds them again."""
    with locks.hold(locks.own(LOCK), _LOCK_WAIT, if_writable=True):
        known = _file(root).load()
        before = msgspec.json.encode(known) if exists(root) else None
        yield known
        if msgspec.json.encode(known) != before:
            with suppress(OSError):
                fs.discard_temporary(folder(), deep=False)
                _file(root).save(known)


def forget(root: Path, ids: Iterable[str]) -> None:
    """For the sessions that retain itself has taken."""
    if exists(root):
        with suppress(OSError, RetainError), editing(root) as known:
            known.forget(ids)


def damaged_copies(root: Path) -> set[str]:
    return set(_file(root).load().damaged)


def shrunk_sessions(root: Path) -> dict[str, SeenTranscript]:
    return {id: seen for id, seen in _file(root).load().sessions.items() if seen.shrunk and not seen.noticed}


def folder() -> Path:
    return own_folders.data_dir() / "sessions"


def _path(root: Path) -> Path:
    return folder() / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"


def _file(root: Path) -> StateFile[LastSeen]:
    """`editing` takes the lock itself, since it must also work where the disk has no room for one."""
    empty = partial(LastSeen, formats.VERSION, str(root))
    return StateFile(_path(root), LastSeen, empty, lock=None, on_damage=OnDamage.BEGIN_ANEW)
