"""What is copied and left in place."""

from collections.abc import Collection, Container, Iterable
from datetime import datetime
from typing import NamedTuple

from retain.base import units
from retain.sessions.policy import RUNTIME, TRANSCRIPT
from retain.sessions.retention.decisions import Decision, Reason, kept_with_copy
from retain.sessions.scan import Other
from retain.sessions.session import Place, Session

SWEPT = "swept"  # the role of a file that is no byproduct, such as a plan


class SourceFile(NamedTuple):
    """A file to copy. It is not a `Byproduct`, so the mover cannot take it."""

    path: str
    size: int
    mtime_ns: int
    rule: str
    role: str
    session: str | None


class ToCopy(NamedTuple):
    """A session, or a single file that belongs to none."""

    key: str
    files: list[SourceFile]  # the transcript last
    session: Session | None
    kept: bool = False  # pinned or kept on purpose, and so copied without --copy-recent too
    new_bytes: int = 0  # about what the archive lacks of it, once that has been looked up
    is_damaged: bool = False  # its copy is known to be, whatever its sizes and times say

    @property
    def lead(self) -> SourceFile:
        return self.files[-1]

    @property
    def session_id(self) -> str | None:
        return self.lead.session

    @property
    def has_transcript(self) -> bool:
        return self.lead.role == TRANSCRIPT

    @property
    def places(self) -> list[Place]:
        return self.session.places if self.session else []

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def written(self) -> datetime:
        return units.instant(max(file.mtime_ns for file in self.files) / 1e9)


def wanted(decisions: list[Decision], swept: list[Other], *, copy_recent: bool) -> list[ToCopy]:
    """The sessions that are kept on purpose. With `copy_recent`, all else that stays and that the client may delete."""
    kept = of_sessions(kept_with_copy(decisions), kept=True)
    if not copy_recent:
        return kept
    kept_keys = {copy.key for copy in kept}
    staying = (decision.session for decision in decisions if decision.reason is not Reason.MOVE)
    return kept + of_sessions(session for session in staying if session.key not in kept_keys) + of_files(swept)


def of_sessions(sessions: Iterable[Session], *, kept: bool = False) -> list[ToCopy]:
    """What a running client makes for itself, such as a shell's snapshot, is of no use later, and is left out."""
    found = []
    for session in sessions:
        files = [SourceFile(f.path, f.size, f.mtime_ns, f.rule, f.role, f.session) for f in session.files]
        if kept or session.lead.role != RUNTIME:
            found.append(ToCopy(session.key, files, session, kept))
    return found


def of_files(swept: list[Other]) -> list[ToCopy]:
    return [ToCopy(f.path, [SourceFile(f.path, f.size, f.mtime_ns, f.rule, SWEPT, None)], None) for f in swept]


def without(copies: list[ToCopy], sessions: Collection[str]) -> list[ToCopy]:
    """An upload, or an orphaned transcript, has its session's id in its path."""
    return [copy for copy in copies if not any(session in copy.key.lower() for session in sessions)]


def only(copies: list[ToCopy], paths: Container[str]) -> list[ToCopy]:
    """The same copies, less each file that does not have one of these paths."""
    narrowed = (copy._replace(files=[file for file in copy.files if file.path in paths]) for copy in copies)
    return [copy for copy in narrowed if copy.files]
