"""`retain archive show`."""

from pathlib import Path

from retain.archive import contents, lookup
from retain.archive.holders import Holder
from retain.archive.runs import Run
from retain.base.errors import RetainError
from retain.sessions import typed_ids
from retain.sessions.agent_folder import AgentFolder


def open_holder(folder: AgentFolder, archive: Path | None, name: str) -> tuple[Holder, str | None]:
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
