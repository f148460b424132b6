"""`retain unpin`: letting a session move by its age again."""

from retain.base import state, units
from retain.housekeeping import sharing
from retain.sessions import typed_ids
from retain.sessions.agent_folder import AgentFolder


def unpin(folder: AgentFolder, prefix: str) -> str:
    """Take away a session's pin, or its hold after a restore. Returns its id."""
    with state.editing() as known:
        remembered = known.of(folder.root)
        ids = [*remembered.pins, *remembered.holds, *remembered.released]
        id = typed_ids.one_id(
            prefix, ids, "Only a pinned or held one can be unpinned; `retain plan --json` lists them."
        )
        remembered.pins = [other for other in remembered.pins if other != id]
        remembered.holds.pop(id, None)
        remembered.released = sorted({*remembered.released, id})
    sharing.announce_pins(folder)  # if that fails, another machine only keeps the session for longer
    return id


def end_holds(folder: AgentFolder) -> list[str]:
    """Returns the sessions and single files that were held after a restore."""
    with state.editing() as known:
        holds = known.of(folder.root).holds
        released = sorted(key for key, until in holds.items() if until > units.now())
        holds.clear()
    return released
