"""What each of the usual windows would move and free."""

from datetime import timedelta
from typing import NamedTuple

from retain.archive.destination import Destination
from retain.housekeeping import space
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.retention import terms
from retain.sessions.retention.decisions import ReasonsToStay, decide, moving

USUAL = (7, 14, 30)  # days


class Window(NamedTuple):
    days: int
    sessions: int
    bytes: int
    freed_bytes: int


def compare(
    folder: AgentFolder, found: FolderContents, holds: ReasonsToStay, where: Destination | None
) -> list[Window]:
    ratio = space.stored_ratio(folder.tree, found.sessions) if where and where.compress else 1.0
    windows = []
    for days in USUAL:
        chosen = terms.resolve(folder.policy, holds.now, timedelta(days=days))
        moves = moving(decide(found.sessions, folder.policy, chosen, holds))
        windows.append(
            Window(
                days=days,
                sessions=sum(session.has_transcript for session in moves),
                bytes=sum(session.size for session in moves),
                freed_bytes=space.freed_by(folder.root, moves, 0, where, ratio),
            )
        )
    return windows
