"""The stored formats of copies."""

import msgspec
from msgspec.structs import replace

from retain.archive import layout
from retain.archive.manifest import Entry, SessionRecord
from retain.base import formats
from retain.base.state import Instant
from retain.sessions.policy import Policy

ORIGIN, RECORD = "origin.json", layout.RECORD


class Origin(msgspec.Struct, frozen=True, kw_only=True):
    """The folder, on one machine, that some copies come from."""

    version: int
    machine: str
    host: str  # for people, as `user@host`
    claude_dir: str
    policy: Policy


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the copy of one session, or of one other file, holds.

    A change is announced in `coming` or `leaving` before a stored file is touched. After a kill, those two tell what
    is left to do, and `files` is true throughout.
    """

    version: int
    key: str  # the session's id, or the path of a file that belongs to none
    updated: Instant
    compress: bool
    session: SessionRecord | None = None
    files: list[Entry] = []  # of several versions of one path, the newest comes last
    coming: list[Entry] = []  # being written, or being appended to
    leaving: list[str] = []  # the stored names of files that are held elsewhere now, and are being removed
    moved: bool = False  # a run has taken the session, and these files are what that run lacks
    seal: str = ""

    def sealed(self) -> "Record":
        return replace(self, seal=formats.digest(replace(self, seal="")))

    @property
    def intact(self) -> bool:
        return self.seal == self.sealed().seal

    @property
    def is_settled(self) -> bool:
        return not self.coming and not self.leaving
