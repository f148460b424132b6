"""The sessions that were last seen in an agent's folder, so that one which disappears is noticed.

Each session start reads this, so it imports nothing of the archive.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from retain.agents import bookkeeping
from retain.base import formats, fs, locks, own_folders, units
from retain.base.errors import RetainError
from retain.base.state import Instant
from retain.base.state_file import OnDamage, StateFile

if TYPE_CHECKING:
    from retain.sessions.folder_contents import FolderContents

REPORTED_FOR = timedelta(days=30)  # after this, a vanished session is forgotten, and its copy stays
SHRUNK_REPORTED_FOR = timedelta(days=7)
LOCK = "census"
_LOCK_WAIT = 5  # seconds
ZEROS = bytes(256)  # no transcript has so many in a row, even if it is compressed
_TAILS = (4 * fs.KIB, 256 * fs.KIB)  # the last message is looked for this near the end, in turn
_FEW = 16  # a session start reads the ends of new transcripts only if there are no more than this


class Shrunk(msgspec.Struct, omit_defaults=True):
    """A transcript that is deleted while its session is open comes back with only the later lines.

    One that is overwritten with zeros has lost its text too, at any size.
    """

    size: int  # before
    noticed: Instant
    told: bool = False  # as in `SeenTranscript`
    is_zeroed: bool = False
    left: int | None = None  # its size afterwards
    # These three are as `SeenTranscript` had them before.
    mtime_ns: int = 0
    copied: int | None = None
    said: int | None = None

    @property
    def is_over(self) -> bool:
        return units.now() - self.noticed > SHRUNK_REPORTED_FOR


class SeenTranscript(msgspec.Struct, omit_defaults=True):
    path: str  # of the transcript, below the agent's folder
    size: int
    cwd: str | None = None
    copied: int | None = None  # the size of its copy, for when the archive's drive is away
    noticed: Instant | None = None  # when it was first found to be missing
    told: bool = False  # only 0.2.0 wrote this, once a session start had said so
    mtime_ns: int = 0  # tells this transcript from an earlier one with the same id
    shrunk: Shrunk | None = None
    said: int | None = None  # no message lies beyond so many bytes; None until it has been read
    has_zeros: bool | None = None  # None until it has been read
    ctime_ns: int = 0  # shows a write that has put the mtime back

    @property
    def worth(self) -> int:
        """How much of it a copy needs, to have every message."""
        return self.size if self.said is None else min(self.said, self.size)


class _Inside(NamedTuple):
    """What a few small reads tell of a transcript."""

    said: int
    has_zeros: bool
    was_overwritten: bool  # it has zeros where it had text
    ctime_ns: int


class LastSeen(msgspec.Struct):
    version: int
    claude_dir: str
    sessions: dict[str, SeenTranscript] = {}
    damaged: list[str] = []  # the keys of the copies that `archive verify` has found damaged

    @property
    def missing(self) -> dict[str, SeenTranscript]:
        return {id: seen for id, seen in self.sessions.items() if seen.noticed}

    def _add(self, present: Mapping[str, SeenTranscript], quick: bool) -> None:
        """The scan may be some moments old, so a session that is new to us is looked for again."""
        reads_new_ones = not quick or len(present.keys() - self.sessions.keys()) <= _FEW
        for id, now in present.items():
            known = self.sessions.get(id)
            if known and not known.noticed:
                self.renew(known, now, quick=quick)
            elif not os.path.lexists(self._place(now)):
                continue
            elif known:  # what has come back may be only the later lines
                known.noticed, known.told = None, False
                self.renew(known, now, quick=quick)
            else:
                new = self.sessions[id] = replace(now, said=None)
                self.renew(new, new, quick=not reads_new_ones)

    def renew(self, known: SeenTranscript, now: SeenTranscript, *, quick: bool = False) -> None:
        """With `quick`, only a transcript that is known to have changed is opened."""
        if now.mtime_ns < known.mtime_ns and now.size < known.size and now.path == known.path:
            # Another command may have looked later than this one did.
            with suppress(OSError):
                now = replace(now, size=os.lstat(self._place(now)).st_size)
        has_changed = (now.size, now.mtime_ns) != (known.size, known.mtime_ns)
        was_touched = known.ctime_ns not in (0, now.ctime_ns)
        is_in_doubt = known.has_zeros is None or (now.said == 0 and known.said != 0)
        inside = self._read(known, now) if has_changed or was_touched or (is_in_doubt and not quick) else None
        if now is not known:
            _note_loss(known, now, inside)
        if inside:
            known.said, known.has_zeros, known.ctime_ns = inside.said, inside.has_zeros, inside.ctime_ns
        elif has_changed:
            known.said = None
        known.ctime_ns = known.ctime_ns or now.ctime_ns
        known.path, known.size, known.mtime_ns, known.cwd = now.path, now.size, now.mtime_ns, now.cwd or known.cwd

    def _read(self, known: SeenTranscript, now: SeenTranscript) -> _Inside | None:
        with suppress(OSError), fs.open_regular(self._place(now), follow=False) as file:
            ctime_ns = os.lstat(self._place(now)).st_ctime_ns
            has_zeros = _has_zeros(file, now.size)
            if known.has_zeros is None:  # a crash may have left zeros at its end long ago, but not at its start
                was_overwritten = _has_zeros(file, min(now.size, len(ZEROS)))
            else:
                was_overwritten = not known.has_zeros and _has_zeros(file, min(known.size, now.size))
            return _Inside(_end_of_messages(file, now), has_zeros, was_overwritten, ctime_ns)
        return None

    def take(self, present: Mapping[str, SeenTranscript], *, quick: bool = False) -> None:
        """Note the sessions of a scan of the whole folder, and which of the earlier ones are missing."""
        self._add(present, quick)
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


def _note_loss(known: SeenTranscript, now: SeenTranscript, inside: _Inside | None) -> None:
    earlier = known.shrunk
    if earlier and (earlier.is_over or _was_put_back(earlier, now, inside)):
        known.shrunk = earlier = None
    # The client itself takes back a last line now and then.
    has_lost_most = now.size < known.size / 2
    is_zeroed = not has_lost_most and inside is not None and inside.was_overwritten
    if now.path != known.path or not known.worth or not (has_lost_most or is_zeroed):
        return
    if earlier and earlier.size >= known.size:  # the advice must still lead to the long text
        known.shrunk = replace(earlier, noticed=units.now(), told=False)
        return
    known.shrunk = Shrunk(
        known.size,
        units.now(),
        is_zeroed=is_zeroed,
        left=now.size,
        mtime_ns=known.mtime_ns,
        copied=known.copied,
        said=known.said,
    )


def _was_put_back(loss: Shrunk, now: SeenTranscript, inside: _Inside | None) -> bool:
    return inside is not None and not inside.has_zeros and now.size == loss.size and inside.said > 0


def _has_zeros(file: FileIO, size: int) -> bool:
    """At the start, the middle or the end of so many bytes."""
    length = min(size, len(ZEROS))
    for start in {0, (size - length) // 2, size - length} if size else ():
        file.seek(start)
        if file.read(length) == ZEROS[:length]:
            return True
    return False


def _end_of_messages(file: FileIO, now: SeenTranscript) -> int:
    quiet = 0
    for most in _TAILS:
        start = file.seek(max(0, now.size - most))
        tail = file.read(now.size - start)
        whole_lines = tail.partition(b"\n")[2] if start else tail
        quiet = bookkeeping.length_at_end(now.path, whole_lines)
        if not start or quiet < len(whole_lines):
            break
    return now.size - quiet


def _ctime_ns(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def seen_in(found: "FolderContents") -> dict[str, SeenTranscript]:
    """One in which the scan found no message is read again, since a failing disk changes none of a file's times."""
    return {
        session.key: SeenTranscript(
            path=session.lead.path,
            size=session.lead.size,
            cwd=session.places[0].cwd if session.places else None,
            mtime_ns=session.lead.mtime_ns,
            said=None if session.is_conversation else 0,
            ctime_ns=_ctime_ns(found.tree.at(session.lead.path)),
        )
        for session in found.sessions
        if session.has_transcript
    }


def exists(root: Path) -> bool:
    return os.path.exists(_path(root))


@contextmanager
def editing(root: Path) -> Iterator[LastSeen]:
    """On a full disk the changes are not saved, and the next look finds them again."""
    with locks.hold(locks.in_data_folder(LOCK), _LOCK_WAIT, if_writable=True):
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
    return {id: seen for id, seen in _file(root).load().sessions.items() if seen.shrunk and not seen.shrunk.is_over}


def folder() -> Path:
    return own_folders.data_dir() / "sessions"


def _path(root: Path) -> Path:
    return folder() / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"


def _file(root: Path) -> StateFile[LastSeen]:
    """`editing` takes the lock itself, since it must also work where the disk has no room for one."""
    empty = partial(LastSeen, formats.VERSION, str(root))
    return StateFile(_path(root), LastSeen, empty, lock=None, on_damage=OnDamage.BEGIN_ANEW)
