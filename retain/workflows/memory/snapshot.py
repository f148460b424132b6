"""Snapshots: `retain memory snapshot`, and those that other commands take."""

import os
from pathlib import Path
from typing import NamedTuple

from retain.errors import RetainError, cause
from retain.memory.history import mirror, recorder
from retain.memory.history.recorder import Change
from retain.memory.history.repository import Snapshot
from retain.memory.notes import store as storage
from retain.system import fs, own_folders
from retain.workflows.memory.stores import Stores, open_stores


class Recorded(NamedTuple):
    store: Path
    new: Snapshot | None
    alarm: bool
    problems: list[str]


def take_snapshots(
    home: Stores, stores: list[Path], reason: str, session: str | None = None, accept: bool = False
) -> list[Recorded]:
    """One store's fault stops no other."""
    results = []
    with recorder.opened(home.claude_dir, session) as history:
        for path in stores:
            try:
                if os.path.islink(path) and not os.path.isdir(path):
                    raise RetainError("it is a broken link. Connect its drive, or mend the link.")
                store, new = storage.read(path), None
                if accept or not history.is_current(store):
                    with recorder.locked():
                        store = storage.read(path)
                        new = history.record(store, reason, accept=accept)
                head = new or history.head(path)
                unread = [f"{path / name} is not recorded: {why}." for name, why in store.unread.items()]
                results.append(Recorded(path, new, bool(head and head.meta.alarm), unread))
            except (RetainError, OSError) as error:
                results.append(Recorded(path, None, False, [f"{path} is not recorded: {cause(error)}"]))
    return results


def snapshot_every_store(claude_dir: Path, reason: str) -> list[str]:
    """Every store, for a command that has another job. Returns warnings."""
    home = open_stores(claude_dir)
    results = take_snapshots(home, home.every_store(), reason)
    alarms = [
        f"The store {done.store} has lost most of its notes:\n  {home.command('restore', done.store)}"
        for done in results
        if done.alarm
    ]
    return alarms + [problem for done in results for problem in done.problems]


def mirror_history(claude_dir: Path, archive: Path) -> list[str]:
    """Returns warnings."""
    try:
        with recorder.opened(claude_dir) as history, recorder.locked():
            if os.path.exists(own_folders.history_dir()):
                mirror.push(history.history, archive)
    except (RetainError, OSError) as error:
        return [f"The history of the stores was not mirrored to {fs.plain(archive)}: {cause(error)}"]
    return []


def write_changes(home: Stores, changes: list[Change]) -> Snapshot | None:
    """Returns the last snapshot."""
    with recorder.opened(home.claude_dir) as history, recorder.locked():
        return [history.write(change) for change in changes][-1]
