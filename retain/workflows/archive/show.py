"""`retain archive show`."""

from pathlib import Path

from retain.archive.holders import Holder
from retain.archive.runs import Run
from retain.errors import RetainError
from retain.workflows.steps import contents, listing, lookup
from retain.workflows.steps.agent_folder import AgentFolder


def open_holder(folder: AgentFolder, archive: Path | None, name: str) -> tuple[Holder, str | None]:
    """`name` is a run id, the start of one, or the path of a manifest. For a session, it also returns its id."""
    try:
        return Run.open(lookup.manifest_of(folder, name, archive, lambda problem: None)), None
    except RetainError:
        holders = contents.find(folder, archive).holders
        by_id = {listed.record.id: listed.holder for listed in reversed(listing.latest(holders))}
        if not lookup.ids_starting_with(name, by_id):
            raise
    session = lookup.one_id(name, by_id, advice="")
    return by_id[session], session
