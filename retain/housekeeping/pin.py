"""`retain pin`: marking a session that is never to move."""

from contextlib import suppress

from retain.archive import contents
from retain.archive.holders import Holder
from retain.base import state
from retain.base.errors import RetainError
from retain.housekeeping import sharing
from retain.sessions import installed_agents, typed_ids
from retain.sessions.agent_folder import AgentFolder

_ADVICE = "Give the start of its id, which is the name of its transcript."


def pin(folder: AgentFolder, prefix: str) -> tuple[str, bool, list[str]]:
    """The session's id, whether it is in place, and warnings. One that is only in the archive is kept from `prune`."""
    present = {session.id for session in folder.survey().sessions if session.id}
    archived: dict[str, Holder] = {}
    if prefix.lower() not in present:
        with suppress(RetainError):
            archived = {
                record.id: holder for holder in contents.find(folder, None).holders for record in holder.sessions
            }
    id = typed_ids.one_id(prefix, {*present, *archived}, _ADVICE)
    if id not in present and not folder.chosen_dir:
        with suppress(RetainError):  # so that the pin holds once the session is restored
            folder = installed_agents.folder_of(archived[id].policy.client, folder)
    with state.editing() as known:
        remembered = known.of(folder.root)
        remembered.pins = sorted({*remembered.pins, id})
        remembered.released = [other for other in remembered.released if other != id]
    return id, id in present, sharing.announce_pins(folder)
