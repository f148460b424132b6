"""What the machines that share an archive must know of each other."""

from contextlib import suppress

from retain import state
from retain.archive import pins
from retain.archive.runs import Archive
from retain.errors import RetainError, cause
from retain.workflows.steps import lookup
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.locking import exclusive


def own_pins() -> set[str]:
    return {id for remembered in state.load().folders.values() for id in remembered.pins}


def all_pins(archive: Archive) -> set[str]:
    """Raises RetainError if those of another machine cannot be read."""
    return own_pins() | pins.of_other_machines(archive)


def announce_pins(folder: AgentFolder) -> list[str]:
    """Tell each archive that is there. One that is away or busy hears at the next apply."""
    warnings = []
    for archive in lookup.reachable(folder):
        with suppress(RetainError, OSError), exclusive(archive):
            warnings += publish_pins(archive)
    return warnings


def publish_pins(archive: Archive) -> list[str]:
    """The caller holds the archive's lock. Returns a warning if that fails."""
    try:
        pins.publish(archive, own_pins())
    except (OSError, RetainError) as error:
        return [f"The archive does not have this machine's pins yet, so another machine may prune them: {cause(error)}"]
    return []
