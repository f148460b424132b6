"""What the machines that share an archive must know of each other."""

from contextlib import suppress
from typing import TYPE_CHECKING

from retain.archive import lookup, machines, pins
from retain.archive.locking import exclusive
from retain.archive.runs import Archive
from retain.base import formats, machine, state
from retain.base.errors import RetainError, cause
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.relocation import own_home

if TYPE_CHECKING:
    from retain.memory.history.upkeep import Upkept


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


def keep_for_recovery(folder: AgentFolder, archive: Archive, *, deep: bool = False) -> "Upkept":
    """Give the archive the history of the notes, and what a new machine must know to place them."""
    from retain.memory.check import likely_moves
    from retain.memory.history import upkeep  # late, since dulwich is slow to load

    done = upkeep.mirror_history(folder.root, archive.root, deep=deep)
    if not folder.agent.has_managed_stores:
        return done
    try:
        remembered = folder.remembered()
        record = machines.Machine(
            version=formats.VERSION,
            machine=machine.machine_id(),
            host=machine.user_at_host(),
            home=own_home(),
            claude_dir=str(folder.root),
            projects=sorted({*remembered.projects, *likely_moves.seen_projects()}),
            moves=remembered.moves or [],
        )
        machines.publish(archive, record)
    except (OSError, RetainError) as error:
        done.problems.append(
            f"The archive lacks this machine's list of projects, which a recovery uses: {cause(error)}"
        )
    return done
