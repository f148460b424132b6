"""What a command notes beside its own work: the stores, the projects and the sessions that it has seen."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from retain.base import state, units
from retain.sessions.agent_folder import AgentFolder, note_sessions
from retain.sessions.folder_contents import Survey

# A hold may be this much longer than the window, which may have been shortened since the restore.
_HOLD_MARGIN = timedelta(days=30)


def snapshot(folder: AgentFolder, reason: str) -> list[str]:
    """Record the stores. Returns warnings."""
    if not folder.has_a_history:
        return []
    # These are late, since a client that has no stores needs neither.
    from retain.memory.snapshot import snapshot_everything
    from retain.relocate import repair

    notices = repair.repair_interrupted()
    done = snapshot_everything(folder.root, reason, agent=folder.agent)
    return list(dict.fromkeys(notices + done.remarks)) + done.problems


def remember(folder: AgentFolder, found: Survey, archive: Path) -> None:
    with suppress(OSError), state.editing() as known:  # a full disk must not stop the run that would free it
        known.archives = [*(path for path in known.archives if path != str(archive)), str(archive)]
        remembered = known.of(folder.root)
        remembered.projects = sorted({*remembered.projects, *found.projects})
        remembered.stores = sorted({*remembered.stores, *map(str, found.stores)})
        remembered.holds = {key: end for key, end in remembered.holds.items() if end > units.now()}
    note_sessions(folder, found)
    if folder.agent.has_managed_stores:
        from retain.memory.check import likely_moves  # late, as in `snapshot`

        likely_moves.note(found.projects)


def shorten_impossible_holds(folder: AgentFolder) -> None:
    """A restore under a wrong clock can hold its sessions for years. Give them one window from now instead."""
    end = units.now() + folder.policy.window
    impossible = [key for key, until in folder.remembered().holds.items() if until - end > _HOLD_MARGIN]
    if impossible:
        with suppress(OSError), state.editing() as known:
            known.of(folder.root).holds.update(dict.fromkeys(impossible, end))
