"""The room that a run needs in the archive."""

from collections.abc import Sequence
from typing import NamedTuple

from retain.base import room
from retain.sessions.session import Session

# Upper bounds for the bytes of a manifest: its policy and its question, and then what it has of each file.
OPENING = 16_000
ENTRY = 800
_FOLDER_MODE = 200  # the first manifest has one for each folder
_RECORDS = 3  # of a file: two lines of the journal, and its entry in the manifest
_USUAL_RECORDS = 1500  # bytes
_SAMPLING_ERROR = 1.25


class RunSize(NamedTuple):
    ratio: float  # what compression is expected to leave of each byte
    block: int
    borrowed: int = 0  # the room of the reserve, which the run must give back

    def of_opening(self, sessions: Sequence[Session]) -> int:
        """The run's folders, its first manifest, and the room to write its last one beside that."""
        folders = {file.path.rpartition("/")[0] for session in sessions for file in session.files}
        manifest = OPENING + _FOLDER_MODE * len(folders)
        return room.taken_by([manifest, manifest], self.block) + 4 * self.block

    def of_session(self, session: Session) -> int:
        ratio = min(1.0, self.ratio * _SAMPLING_ERROR)
        stored = room.taken_by((int(file.size * ratio) for file in session.files), self.block)
        return stored + _RECORDS * ENTRY * len(session.files)

    def lost_by(self, session: Session) -> int:
        """On the agent's own volume. It is below 0 for a session whose move frees room."""
        return self.of_session(session) - self._in_place(session)

    def of_all(self, sessions: Sequence[Session]) -> int:
        return self.of_opening(sessions) + sum(map(self.of_session, sessions))

    def to_begin(self, sessions: Sequence[Session]) -> int:
        """On the agent's own volume, where each session makes room for the next."""
        gaining = [session for session in sessions if self.lost_by(session) < 0]
        if gaining:
            return self.of_opening(sessions) + min(map(self.of_session, gaining))
        return self.of_opening(sessions) + min(map(self._in_place, sessions)) + sum(map(self.lost_by, sessions))

    def _in_place(self, session: Session) -> int:
        return room.taken_by((file.size for file in session.files), self.block)


def overhead(size: int, stored_size: int) -> int:
    """About what a move costs beside the stored bytes: the file's records, and the rounding to whole blocks."""
    return _USUAL_RECORDS + _unused_in_last_block(stored_size) - _unused_in_last_block(size)


def _unused_in_last_block(size: int) -> int:
    return -size % room.USUAL_BLOCK
