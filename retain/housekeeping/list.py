"""`retain archive list` and `retain archive show`: what the archive has."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain.archive import contents, lookup
from retain.archive.contents import Contents
from retain.archive.copies.stored import Copies, Copy
from retain.archive.manifest import SessionRecord
from retain.archive.run_or_copy import RunOrCopy
from retain.archive.runs import Run
from retain.base.errors import RetainError
from retain.sessions import typed_ids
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


def open_holder(folder: AgentFolder, archive: Path | None, name: str) -> tuple[RunOrCopy, str | None]:
    """`name` is a run id, the start of one, or the path of a manifest. For a session, it also returns its id."""
    try:
        return Run.open(lookup.manifest_of(folder, name, archive, lambda problem: None)), None
    except RetainError:
        known = contents.find(folder, archive).catalogue()
        ids = {key for key in known.archived_keys if any(state.is_transcript for state in known.held(key))}
        if not typed_ids.ids_starting_with(name, ids):
            raise
    session = typed_ids.one_id(name, ids, advice="")
    return known.newest_archived(session).holder, session
