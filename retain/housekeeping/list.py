"""`retain archive list`."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain.archive import contents
from retain.archive.contents import Contents
from retain.archive.copies.stored import Copies, Copy
from retain.archive.manifest import SessionRecord
from retain.sessions.agent_folder import AgentFolder


class CopiesOfFolder(NamedTuple):
    """The copies that come from one folder on one machine."""

    id: str
    host: str
    claude_dir: str
    updated: datetime
    sessions: list[SessionRecord]
    other_files: list[str]  # the paths of those that belong to no session
    files: int
    bytes: int
    stored_bytes: int


def find(folder: AgentFolder, archive: Path | None) -> tuple[Contents, list[CopiesOfFolder]]:
    found = contents.find(folder, archive)
    by_owner: dict[Copies, list[Copy]] = defaultdict(list)
    for copy in found.copies:
        by_owner[copy.owner].append(copy)
    return found, [_summary(owner, copies) for owner, copies in by_owner.items()]


def _summary(owner: Copies, copies: list[Copy]) -> CopiesOfFolder:
    entries = [entry for copy in copies for entry in copy.record.files]
    return CopiesOfFolder(
        id=owner.id,
        host=owner.origin.host,
        claude_dir=owner.origin.claude_dir,
        updated=max(copy.made for copy in copies),
        sessions=[state.record for copy in copies for state in contents.sessions_of(copy) if state.record],
        other_files=sorted(copy.record.key for copy in copies if not copy.sessions),
        files=len(entries),
        bytes=sum(entry.size for entry in entries),
        stored_bytes=sum(entry.stored_size for entry in entries),
    )
