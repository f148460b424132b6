"""`retain pin` and `retain unpin`."""

from contextlib import suppress

from retain import state
from retain.errors import RetainError
from retain.workflows import browsing
from retain.workflows.folder import AgentFolder

_ADVICE = "Give the start of its id, which is the name of its transcript."


def pin(folder: AgentFolder, prefix: str) -> tuple[str, bool]:
    """The session's id, and whether it is in place. One that is only in the archive keeps its run from `prune`."""
    present = {session.id for session in folder.survey().sessions if session.id}
    archived: set[str] = set()
    if prefix.lower() not in present:
        with suppress(RetainError):
            archived = {session.id for run in browsing.runs(folder, None).runs for session in run.manifest.sessions}
    id = browsing.one_id(prefix, present | archived, _ADVICE)
    with state.editing() as known:
        remembered = known.of(folder.root)
        remembered.pins = sorted({*remembered.pins, id})
        remembered.released = [other for other in remembered.released if other != id]
    return id, id in present


def unpin(folder: AgentFolder, prefix: str) -> str:
    """Also ends the hold of a restored session."""
    with state.editing() as known:
        remembered = known.of(folder.root)
        ids = [*remembered.pins, *remembered.holds, *remembered.released]
        id = browsing.one_id(prefix, ids, "Only a pinned or held one can be unpinned; `retain plan --json` lists them.")
        remembered.pins = [other for other in remembered.pins if other != id]
        remembered.holds.pop(id, None)
        remembered.released = sorted({*remembered.released, id})
    return id
