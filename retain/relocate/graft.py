"""Giving a store the history of another, from which its notes come."""

from pathlib import Path

from retain.base import formats, units
from retain.memory.history.branches import branch_of
from retain.memory.history.recorder import Recorder
from retain.memory.history.snapshots import CARRIED, Meta, Snapshot, as_utf8


def graft(recorder: Recorder, store: Path, earlier: Snapshot) -> None:
    """Put `earlier`, and all before it, under the store's own snapshots. The caller holds the lock.

    An empty snapshot comes between the two, so that the old notes do not pass for lost until they arrive.
    """
    history = recorder.history
    own = list(history.walk(recorder.head(store)))
    if any(snapshot.id == earlier.id for snapshot in own):
        return
    shared = {snapshot.id for snapshot in history.walk(earlier)}
    place, claude_dir = as_utf8(store), as_utf8(recorder.claude_dir)
    meta = Meta(
        version=formats.VERSION,
        at=units.now(),
        store=place,
        claude_dir=claude_dir,
        agent=recorder.agent_in_records,
        reason=CARRIED,
    )
    between = history.prepare({}, [], earlier, meta)
    head = history.repeat([snapshot for snapshot in reversed(own) if snapshot.id not in shared], between)
    history.point(branch_of(store), head.id)
