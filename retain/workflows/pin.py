"""`retain pin`: marking a session that is never to move."""

from contextlib import suppress

from retain import state
from retain.errors import RetainError
from retain.workflows.archive.list import find_runs
from retain.workflows.steps import lookup
from retain.workflows.steps.agent_folder import AgentFolder

_ADVICE = "Give the start of its id, which is the name of its transcript."


def pin(folder: AgentFolder, prefix: str) -> tuple[str, bool]:
    """The session's id, and whether it is in place. One that is only in the archive keeps its run from `prune`."""
    present = {session.id for session in folder.survey().sessions if session.id}
    archived: set[str] = set()
    if prefix.lower() not in present:
        with suppress(RetainError):
            archived = {session.id for run in find_runs(folder, None).runs for session in run.manifest.sessions}
    id = lookup.one_id(prefix, present | archived, _ADVICE)
    with state.editing() as known:
        remembered = known.of(folder.root)
        remembered.pins = sorted({*remembered.pins, id})
        remembered.released = [other for other in remembered.released if other != id]
    return id, id in present
