"""Notes and their history arriving in a store, by a move or a recovery. The caller holds the history's lock."""

from pathlib import Path

from retain.memory.change import transaction
from retain.memory.change.change import Change
from retain.memory.history.recorder import Recorder
from retain.memory.history.snapshots import Snapshot
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Edits, Store
from retain.relocate import graft, merge


def edits_for(store: Store, incoming: Store) -> merge.Merged:
    """With no index, a store gains only the files that it lacks. A second CLAUDE.md, renamed, would not load."""
    if store.has_an_index:
        return merge.merge(store, incoming)
    lacking: Edits = {name: data for name, data in incoming.files.items() if name not in (*store.files, *store.unread)}
    return merge.Merged(lacking, {})


def arrive(recorder: Recorder, target: Path, incoming: Store, head: Snapshot | None, reason: str, id: str) -> list[str]:
    """`head` is the newest snapshot of what comes in. Returns warnings."""
    if head:
        graft.graft(recorder, target, head)
    store = recorder.read(target)
    return write(recorder, Change(store, edits_for(store, incoming).edits, reason, [id]))


def write(recorder: Recorder, change: Change) -> list[str]:
    if not change.effective:
        return []
    return transaction.carry_out(recorder, change, Index(recorder.read(change.base.path))).warnings
