"""`retain memory snapshot`, and the snapshots that other commands take."""

import os
from pathlib import Path
from typing import NamedTuple

from retain.errors import RetainError, cause
from retain.memory.change import locking
from retain.memory.history import recorder as recording
from retain.memory.history.recorder import Recorder
from retain.memory.history.snapshots import ACCEPT, Snapshot
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.system import fs, own_folders
from retain.system.printable import printable
from retain.workflows.memory.cut_short import settle_changes
from retain.workflows.memory.stores import Stores, open_stores


class Recorded(NamedTuple):
    store: Path
    new: Snapshot | None
    alarm: bool
    dropped: list[str]  # the notes whose pointer has left the index
    problems: list[str]  # what could not be recorded
    notices: list[str]  # about changes that were cut short


def snapshot(stores: Stores, given: Path | None, every: bool, accept: bool) -> list[Recorded]:
    if accept:
        return take_snapshots(stores, _stores_to_accept(stores, given, every), ACCEPT)
    paths = [stores.store(given, must_exist=True)] if given else stores.every_store()
    return take_snapshots(stores, paths, "snapshot")


def take_snapshots(stores: Stores, paths: list[Path], reason: str) -> list[Recorded]:
    with recording.opened(stores.claude_dir) as recorder:
        return [record_store(recorder, path, reason)[0] for path in paths]


def record_store(recorder: Recorder, path: Path, reason: str) -> tuple[Recorded, Index | None]:
    """Also returns the store as it was read, for a caller with more to do. A fault is in the result."""
    notices: list[str] = []
    try:
        if fs.is_link_at(path) and not fs.is_folder(path):
            raise RetainError("it is a broken link. Connect its drive, or mend the link.")
        index, new = Index(storage.read(path)), None
        if reason == ACCEPT or recorder.unrecorded(index.store):
            with locking.locked(recorder.history, notices.append):
                index = recorder.caught_up(index)
                new = recorder.record(index, reason, accept=reason == ACCEPT)
        head = new or recorder.head(path)
    except (RetainError, OSError) as error:
        problem = f"{printable(path)} is not recorded: {cause(error)}"
        return Recorded(path, new=None, alarm=False, dropped=[], problems=[problem], notices=notices), None
    unread = [f"{printable(path / name)} is not recorded: {why}." for name, why in index.store.unread.items()]
    alarm, dropped = (head.meta.alarm, head.meta.dropped) if head else (False, [])
    return Recorded(path, new, alarm, dropped, unread, notices), index


def warnings_of(stores: Stores, results: list[Recorded]) -> list[str]:
    notices = [notice for done in results for notice in done.notices]
    alarms = [
        f"The store {printable(done.store)} has lost most of its notes:\n  {stores.command('restore', done.store)}"
        for done in results
        if done.alarm
    ]
    return notices + alarms + [problem for done in results for problem in done.problems]


def snapshot_every_store(claude_dir: Path, reason: str) -> list[str]:
    """For a command that has another job. Returns warnings."""
    notices = settle_changes()
    stores = open_stores(claude_dir)
    results = take_snapshots(stores, stores.every_store(), reason)
    return list(dict.fromkeys(notices + warnings_of(stores, results)))


def mirror_history(claude_dir: Path, archive: Path) -> list[str]:
    """Returns what kept the history from being mirrored."""
    if not os.path.exists(own_folders.history_dir()):
        return []
    from retain.memory.history import mirror  # late, so that the hooks need not load it

    try:
        # The snapshots that come before this have already told of any change that was cut short.
        with recording.opened(claude_dir) as recorder, locking.locked(recorder.history, lambda notice: None):
            mirror.push(recorder.history, archive)
    except (RetainError, OSError) as error:
        return [f"The history of the stores was not mirrored to {printable(fs.plain(archive))}: {cause(error)}"]
    return []


def _stores_to_accept(stores: Stores, given: Path | None, every: bool) -> list[Path]:
    """If none is named: this project's store or, from elsewhere, the only one that has an alarm."""
    if given or every:
        return stores.chosen(given, every)
    own, recorded = stores.store(None), stores.recorded()
    if own in recorded:
        return [own]
    with recording.opened(stores.claude_dir) as recorder:
        alarmed = [path for path in recorded if recorder.losses(Index(storage.read(path))).alarm]
    if len(alarmed) > 1:
        raise RetainError(f"{len(alarmed)} stores have an alarm. Name one with --store, or add --all.")
    return alarmed or [own]
