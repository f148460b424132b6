"""What a recovery has yet to bring of a store that is here already, judged by the histories of both machines."""

from collections.abc import Iterable, Mapping
from itertools import compress, takewhile

from retain.base import fs
from retain.base.markdown.lines import is_heading
from retain.memory.history.recorder import Recorder
from retain.memory.history.repository import History, blob_id
from retain.memory.history.snapshots import CARRIED, RECOVER, Snapshot
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Store, encode
from retain.relocate.arrival import Updates


def of(
    store: Store, theirs: dict[str, bytes], recorder: Recorder, mirrored: History, head: Snapshot
) -> tuple[dict[str, bytes], Updates]:
    """The files to merge into the store, and the later versions of those that have not changed here."""
    own_steps = list(recorder.history.walk(recorder.head(store.path))) if fs.exists(recorder.history.path) else []
    brought = {short for step in own_steps if step.meta.reason == RECOVER for short in step.meta.subjects}
    base = next((step for step in mirrored.walk(head) if step.short in brought), None)
    had_come = mirrored.files(base) if base else {}
    changed = {name: data for name, data in theirs.items() if had_come.get(name) != blob_id(data)}
    clashing = [name for name, data in changed.items() if store.files.get(name, data) != data]
    # The other machine's snapshots lie under ours, once a recovery has put them there.
    written_here = takewhile(lambda step: step.meta.reason != CARRIED, own_steps)
    was_here = _versions(recorder.history, written_here, clashing)
    was_there = _versions(mirrored, mirrored.walk(head), clashing)
    keeps_all_notes = store.notes.keys() <= theirs.keys()
    updates: Updates = {}
    for name in clashing:
        own = store.files[name]
        is_untouched = had_come.get(name) == blob_id(own)
        if (name, blob_id(changed[name])) in was_here and not is_untouched:
            del changed[name]  # it is one of our own earlier versions
        elif (name, blob_id(own)) in was_there and (name != store.index_name or keeps_all_notes):
            updates[name] = own, changed.pop(name)
    if base and store.index_name in changed and store.index_name in had_come:
        changed[store.index_name] = _new_lines(store, theirs, mirrored.blob(had_come[store.index_name]))
    # A note that both have alike comes along, so that a link to it is still understood.
    alike = {name: data for name, data in theirs.items() if name in store.notes and store.files[name] == data}
    return alike | changed, updates


def _versions(history: History, steps: Iterable[Snapshot], names: list[str]) -> set[tuple[str, bytes]]:
    every: Iterable[Mapping[str, bytes]] = map(history.files, steps) if names else []
    return {(name, files[name]) for files in every for name in names if name in files}


def _new_lines(store: Store, theirs: dict[str, bytes], earlier_index: bytes) -> bytes:
    """Their index, less the entries that had come before. The user may have removed or reworded those here."""
    index = Index(Store(store.path, theirs))
    earlier = {line.strip() for line in Index(Store(store.path, {store.index_name: earlier_index})).lines}
    is_new = (line.strip() not in earlier or is_heading(line) or not line.strip() for line in index.lines)
    return encode("\n".join(compress(index.lines, is_new)))
