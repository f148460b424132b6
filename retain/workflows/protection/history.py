"""Whether each store has a snapshot that it could be restored from."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from retain.errors import RetainError
from retain.memory.notes.store import Store
from retain.system import fs, own_folders, shell, units
from retain.workflows.protection.check import HISTORY, Check, folder_flags
from retain.workflows.protection.facts import Facts

if TYPE_CHECKING:
    from retain.memory.history.recorder import Recorder

# An edit by hand is recorded by the next session or the next daily run. One from 3 days ago has been missed.
_PATIENCE = timedelta(days=2)


def judge(facts: Facts) -> Check:
    stores = [report.index.store for report in facts.reports if report.index.store.files]
    if not stores:
        return Check(HISTORY, True, "There are no notes to record.")
    try:
        behind = _not_recorded(facts, stores)
    except (RetainError, OSError) as error:
        return Check(HISTORY, False, str(error))
    if behind:
        which = units.count(len(stores), "store")
        if len(behind) < len(stores):
            which = f"{len(behind):,} of {which}"
        fix = shell.command("retain", "memory", "snapshot", *folder_flags(facts.folder))
        return Check(HISTORY, False, f"No snapshot holds the present notes of {which}.", fix)
    if len(stores) == 1:
        return Check(HISTORY, True, "The store has a snapshot.")
    return Check(HISTORY, True, f"Each of {len(stores):,} stores has a snapshot.")


def _not_recorded(facts: Facts, stores: list[Store]) -> list[Store]:
    if not fs.exists(own_folders.history_dir()):
        return stores
    from retain.memory.history import recorder as recording  # late, since dulwich is slow to load

    with recording.opened(facts.folder.root) as recorder:
        return [store for store in stores if not _is_recorded(recorder, store, facts.holds.now)]


def _is_recorded(recorder: "Recorder", store: Store, now: datetime) -> bool:
    """Raises RetainError if the newest snapshot cannot be read back."""
    head = recorder.head(store.path)
    if not head:
        return False
    for content in recorder.history.files(head).values():
        recorder.history.blob(content)
    changed = recorder.unrecorded(store) & store.files.keys()
    return all(now - _written(store.path / name) < _PATIENCE for name in changed)


def _written(file: Path) -> datetime:
    return units.instant(fs.extended(file).stat().st_mtime)
