"""Every state of each session, in place, copied or archived. All commands ask here which of them is the newest.

A transcript only grows, so one state replaces another only if it begins with it. Two that have parted both stand, as
when the client began a moved transcript anew, or gave its id to another session.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from retain.agents import session_ids
from retain.archive import blobs
from retain.archive.copies.stored import Copy
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.run_or_copy import ArchivedFile, RunOrCopy
from retain.archive.runs import Run
from retain.base import fs, shell, units
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.policy import TRANSCRIPT
from retain.sessions.session import BY_MESSAGE
from retain.sessions.tree import Tree

_TELLING_START = 4096  # bytes; two transcripts that begin alike for so long are of one session

_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class LiveState:
    """A transcript in the agent's folder."""

    key: str
    path: str
    size: int
    mtime_ns: int
    read: Callable[[], Iterator[bytes]]  # it raises OSError

    @classmethod
    def at(cls, tree: Tree, key: str, path: str, size: int, mtime_ns: int) -> "LiveState":
        def read() -> Iterator[bytes]:
            with fs.open_regular(tree.at(path), follow=False) as file:
                yield from blobs.first_bytes(blobs.chunks(file), size)

        return cls(key, path, size, mtime_ns, read)


@dataclass(frozen=True, eq=False)
class ArchivedState:
    """What one run or copy has of a session, or of a file that belongs to none."""

    files: list[ArchivedFile]  # the last one leads, as a transcript does
    holder: RunOrCopy
    record: SessionRecord | None
    earlier: int = 0  # how many versions back it lies in a copy

    @property
    def lead(self) -> Entry:
        return self.files[-1].entry

    @property
    def key(self) -> str:
        return self.lead.key

    @property
    def path(self) -> str:
        return self.lead.path

    @property
    def size(self) -> int:
        return self.lead.size

    @property
    def mtime_ns(self) -> int:
        return self.lead.mtime_ns

    @property
    def is_transcript(self) -> bool:
        return self.lead.role == TRANSCRIPT

    @property
    def is_the_recorded_one(self) -> bool:
        """A copy describes only its newest version, under the project folder that the session last had."""
        if self.earlier:
            return False
        if not self.record or not isinstance(self.holder, Copy):
            return True
        folder = f"/{self.record.project}/"
        there = [file.entry for file in self.files if file.entry.role == TRANSCRIPT and folder in file.entry.path]
        return not there or self.lead in there

    @property
    def last_active(self) -> datetime:
        written = units.instant(self.mtime_ns / 1e9)
        if not self.record:
            return written
        # Where a session has transcripts in several folders, its record has the time of the latest.
        is_alone = sum(file.entry.role == TRANSCRIPT for file in self.files) < 2
        if self.is_the_recorded_one and is_alone:
            return self.record.last_active
        return min(written, self.record.last_active)

    @property
    def described(self) -> SessionRecord | None:
        """Its record, which has no title if it is made from that of another version."""
        if not self.record or self.is_the_recorded_one:
            return self.record
        return replace(self.record, size=self.size, last_active=self.last_active, title=None)

    @property
    def has_messages(self) -> bool:
        return self.record is None or self.record.dated_by == BY_MESSAGE or self.earlier > 0

    @property
    def flags(self) -> list[str]:
        """The options by which `show` and `archive restore` take this very state."""
        return _flags(self.holder, self.earlier)

    def read(self) -> Iterator[bytes]:
        return self.files[-1].read()


SessionState = LiveState | ArchivedState
_State = TypeVar("_State", bound=SessionState)


class Catalogue:
    """By key, which is a session's id, or the path of a file that belongs to none."""

    def __init__(self, holders: Iterable[RunOrCopy], live: Iterable[LiveState] = ()) -> None:
        self._archived: dict[str, list[ArchivedState]] = defaultdict(list)
        self._live: dict[str, list[LiveState]] = defaultdict(list)
        self._standing: dict[str, list[ArchivedState]] = {}
        for holder in holders:
            self.add(holder, [ArchivedFile(holder, entry) for entry in holder.entries])
        for state in live:
            self._live[state.key].append(state)

    def add(self, holder: RunOrCopy, files: list[ArchivedFile]) -> None:
        for state in states_in(holder, files):
            self._archived[state.key].append(state)

    @property
    def archived_keys(self) -> list[str]:
        return list(self._archived)

    def held(self, key: str) -> list[ArchivedState]:
        """All that the archives have of it, also what a later state has replaced. The newest comes first."""
        return sorted(self._archived.get(key, []), key=_recency, reverse=True)

    def archived(self, key: str) -> list[ArchivedState]:
        """The archived states that no other archived one replaces. The newest comes first."""
        if key not in self._standing:
            held = self.held(key)
            transcripts = [state for state in held if state.is_transcript]
            self._standing[key] = not_replaced(transcripts) if transcripts else held[:1]
        return self._standing[key]

    def newest_archived(self, key: str) -> ArchivedState:
        return self.archived(key)[0]

    def continuation_of(self, state: ArchivedState) -> ArchivedState:
        """The archived state that begins with this one, or else this one."""
        longer = (other for other in self.archived(state.key) if other.size > state.size)
        return next((other for other in longer if _starts_of(other, [state])), state)

    def states(self, key: str) -> list[SessionState]:
        """The states of its transcript that no other replaces. One in place comes first, and then the newest."""
        live = sorted(self._live.get(key, []), key=lambda state: (state.mtime_ns, state.size), reverse=True)
        every: list[SessionState] = [*live, *(state for state in self.archived(key) if state.is_transcript)]
        return not_replaced(every)

    def sessions(self) -> list[ArchivedState]:
        """Each archived session once, or once for each of its states that have parted."""
        every = (state for key in self._archived for state in self.archived(key))
        found = [state for state in every if state.is_transcript and state.record]
        return sorted(found, key=lambda state: state.last_active, reverse=True)

    def title(self, key: str) -> str | None:
        return next(filter(None, (state.record.masked_title for state in self.held(key) if state.record)), None)


def states_in(holder: RunOrCopy, files: list[ArchivedFile]) -> Iterator[ArchivedState]:
    """A state for each transcript among these files of a run or copy, and for each earlier version of one."""
    records = {record.id: record if holder.has_true_titles else record.untitled() for record in holder.sessions}
    by_key: dict[str, list[ArchivedFile]] = defaultdict(list)
    for file in files:
        by_key[file.entry.key].append(file)
    versions = holder.versions if isinstance(holder, Copy) else []
    back = dict(versions)
    for key, own in by_key.items():
        # Of equal files, as after a project's folder was renamed, the one that was recorded last comes first.
        for lead in [file for file in reversed(own) if file.entry.role == TRANSCRIPT] or own[-1:]:
            others = [file for file in own if file is not lead]
            yield ArchivedState([*others, lead], holder, records.get(key), back.get(lead.entry, 0))
            for entry, earlier in versions:
                if entry.path == lead.entry.path and entry != lead.entry:
                    yield ArchivedState([*others, ArchivedFile(holder, entry)], holder, records.get(key), earlier)


def not_replaced(states: Sequence[_State]) -> list[_State]:
    """Those that no other replaces. Of equal ones the first stands, and each takes the place of what it replaces."""
    if len(states) < 2:
        return list(states)
    by_length = sorted(states, key=lambda state: state.size, reverse=True)
    replaced_by: dict[SessionState, _State] = {}
    for place, state in enumerate(by_length):
        if state not in replaced_by:
            shorter = [other for other in by_length[place + 1 :] if other not in replaced_by]
            replaced_by |= dict.fromkeys([state, *_starts_of(state, shorter)], state)
    ranked = list(dict.fromkeys(replaced_by[state] for state in states))
    return [state for place, state in enumerate(ranked) if not any(_is_rewritten(state, by) for by in ranked[:place])]


def flags_for(holder: RunOrCopy, entry: Entry) -> list[str]:
    """As `ArchivedState.flags`, for any file of a run or copy."""
    versions = holder.versions if isinstance(holder, Copy) else []
    earlier = next((back for version, back in versions if version.stored == entry.stored), 0)
    return _flags(holder, earlier)


def _flags(holder: RunOrCopy, earlier: int) -> list[str]:
    return ["--run", holder.id, *(["--earlier", str(earlier)] if earlier else [])]


def same_session(one: SessionState, other: SessionState) -> bool:
    """Whether two states began as one session, even if they have parted since. An id can be used again."""
    starts = sorted((_start_of(one), _start_of(other)), key=len)
    return starts[1].startswith(starts[0]) or _is_rewritten(one, other)


def is_of_an_earlier_session(state: ArchivedState, written_ns: int) -> bool:
    """For a transcript that is gone, of which only its last time is known. One that has moved returns by a restore."""
    run, moved = state.holder, state.lead.outcome == "moved"
    return isinstance(run, Run) and moved and state.mtime_ns < written_ns and state.key not in run.restored()


def _recency(state: ArchivedState) -> tuple[bool, bool, datetime, int, int]:
    """A stub comes last. So does what a copy has left after its session has moved, which is older than the run."""
    is_left_over = isinstance(state.holder, Copy) and state.holder.record.moved
    return state.has_messages, not is_left_over, state.last_active, -state.earlier, state.size


def _starts_of(longer: SessionState, others: Sequence[_State]) -> list[_State]:
    """Those of the others with which it begins. A state that cannot be read replaces only its equals."""
    starts = [other for other in others if _are_equal(longer, other)]
    unsettled = [other for other in others if other not in starts and not _are_known_to_differ(longer, other)]
    if unsettled:
        with suppress(OSError):
            lengths = {other.size for other in unsettled}
            digests = blobs.digests_of_starts(blobs.first_bytes(longer.read(), max(lengths)), lengths)
            starts += [other for other in unsettled if digests[other.size] == _digest_of(other)]
    return starts


def _are_equal(one: SessionState, other: SessionState) -> bool:
    """As far as that is known with no file read. A move and a copy keep a file's size and time."""
    if isinstance(one, ArchivedState) and isinstance(other, ArchivedState):
        return one.lead.sha256 == other.lead.sha256
    return (one.path, one.size, one.mtime_ns) == (other.path, other.size, other.mtime_ns)


def _are_known_to_differ(one: SessionState, other: SessionState) -> bool:
    return isinstance(one, ArchivedState) and isinstance(other, ArchivedState) and one.size == other.size


def _digest_of(state: SessionState) -> str:
    return state.lead.sha256 if isinstance(state, ArchivedState) else blobs.sha256_of(state.read())


def _is_rewritten(one: SessionState, other: SessionState) -> bool:
    """A client that compresses a transcript, or takes up an older form, writes all of it again under a new ending."""
    return posixpath.splitext(one.path)[1] != posixpath.splitext(other.path)[1]


def _start_of(state: SessionState) -> bytes:
    with suppress(OSError):
        return b"".join(blobs.first_bytes(state.read(), min(state.size, _TELLING_START)))
    return b""


# The files that bring one state of a session back, and what to say of the states that stay behind.


def files_of(
    folder: AgentFolder, known: Catalogue, state: ArchivedState, *, from_every_run: bool = False
) -> list[ArchivedFile]:
    """Its own, and the sidecars that only a copy still has, since the client's sweep takes old tool results.

    A copy has a file under each name that it has had. The one that was written last counts. The transcript comes last.
    """
    name_of = folder.tree.lasting_name
    *own, lead = state.files
    is_a_copy = isinstance(state.holder, Copy)
    files = [] if is_a_copy else own
    others = [each for each in known.held(state.key) if from_every_run or isinstance(each.holder, Copy)]
    sidecars = [file for each in others for file in each.files if file.entry.role != TRANSCRIPT]
    taken = {name_of(file.entry.path) for file in [*files, lead]}
    for candidates in (own if is_a_copy else [], sidecars):
        for file in sorted(candidates, key=lambda file: file.entry.mtime_ns)[::-1]:
            if name_of(file.entry.path) not in taken:
                taken.add(name_of(file.entry.path))
                files.append(file)
    return [*sorted(files, key=lambda file: file.entry.role == TRANSCRIPT), lead]


def newest_files(
    folder: AgentFolder, known: Catalogue, key: str, *, from_every_run: bool = False
) -> list[ArchivedFile]:
    return files_of(folder, known, known.newest_archived(key), from_every_run=from_every_run)


def about_parted(folder: AgentFolder, known: Catalogue, coming: list[ArchivedFile]) -> list[str]:
    """Names each archived state with text that these files of one session lack."""
    key, digests = coming[-1].entry.key, {file.entry.sha256 for file in coming}
    lines = []
    for other in known.archived(key):
        if other.is_transcript and other.has_messages and other.lead.sha256 not in digests:
            completes_it = other is known.newest_archived(key) and any(
                known.continuation_of(state) is other for state in known.held(key) if state.lead.sha256 in digests
            )
            which = [] if completes_it else [*other.flags, "--to", "other"]
            command = shell.command("retain", "archive", "restore", key, *which, *folder.flags)
            lines.append(
                f"The archive has another transcript of {session_ids.short(key)}, from {units.day(other.last_active)}, "
                f"with text that this one lacks:\n  {command}"
            )
    return lines


def about_all_parted(folder: AgentFolder, known: Catalogue, sessions: Iterable[list[ArchivedFile]]) -> list[str]:
    lines = [line for files in sessions for line in about_parted(folder, known, files)]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [
            f"{len(lines) - _MOST_NAMED:,} more are like that. `retain archive restore ID` names each."
        ]
    return lines
