"""What runs and copies have in common for those who read them."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from retain.archive import blobs
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.runs import Archive
from retain.sessions.policy import Policy


class RunOrCopy(Protocol):
    """A run, or the copy of one session."""

    folder: Path
    may_hold_knowledge: bool  # a copy may have a plan or an upload, and a run never does

    @property
    def id(self) -> str:
        """What `--run` takes."""

    @property
    def label(self) -> str:
        """For a sentence: "run 20260331-…", or "the copy of 0a1b2c3d-…"."""

    @property
    def archive(self) -> Archive | None: ...

    @property
    def made(self) -> datetime: ...

    @property
    def policy(self) -> Policy: ...

    @property
    def claude_dir(self) -> str: ...

    @property
    def intact(self) -> bool: ...

    @property
    def has_true_titles(self) -> bool:
        """A run of retain 0.1.0 may have recorded another session's title."""

    @property
    def is_compressed(self) -> bool: ...

    @property
    def record_path(self) -> str: ...

    @property
    def sessions(self) -> list[SessionRecord]: ...

    @property
    def entries(self) -> list[Entry]:
        """Each session's transcript comes after its other files."""

    @property
    def folder_modes(self) -> Mapping[str, int]: ...

    def stored(self, entry: Entry) -> Path: ...

    def read(self, entry: Entry, *, check: bool = True) -> Iterator[bytes]: ...

    def holds_copy_of(self, entry: Entry) -> bool: ...


class ArchivedFile(NamedTuple):
    """One file in the archive."""

    holder: RunOrCopy
    entry: Entry
    longer: Entry | None = None  # where `entry` is only the start of what the holder has

    def read(self) -> Iterator[bytes]:
        """Raises OSError if the bytes are missing or damaged."""
        if not self.longer:
            return self.holder.read(self.entry)
        start = blobs.first_bytes(self.holder.read(self.longer, check=False), self.entry.size)
        return blobs.checked(start, self.entry.sha256)
