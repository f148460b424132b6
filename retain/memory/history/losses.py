"""What a store has lost since its last snapshot, on top of what it had lost by then."""

from datetime import datetime, timedelta
from typing import NamedTuple

from retain.agents.claude.paths import INDEX
from retain.memory.history.repository import Files, History, Snapshot, blob_id
from retain.memory.index.parsed import Index
from retain.memory.notes.store import Store, is_note

# Losses add up for this long, so that a snapshot after each deletion cannot hide them.
MEMORY = timedelta(days=7)
EMPTY = blob_id(b"")


class Losses(NamedTuple):
    gone: dict[str, datetime]
    alarm: bool
    dropped: list[str]


NONE = Losses({}, False, [])


def ids(store: Store, before: Files) -> Files:
    """A file that is there and cannot be read is not lost: it keeps its last content."""
    folders = tuple(name for name in store.unread if name.endswith("/"))
    unread = {name: id for name, id in before.items() if name in store.unread or name.startswith(folders)}
    return unread | {name: blob_id(data) for name, data in store.files.items()}


def assess(
    history: History, head: Snapshot, before: Files, after: Files, store: Store, now: datetime, ours: set[str]
) -> Losses:
    """`ours` names the files that our own command has just changed."""
    meta = head.meta
    present = {name for name, id in after.items() if id != EMPTY}
    renamed = {id for name, id in after.items() if name not in before}
    gone = {name: at for name, at in meta.gone.items() if name not in present and (meta.alarm or now - at < MEMORY)}
    still_raised = meta.alarm and bool(gone)
    watched = {name for name, id in before.items() if (is_note(name) or name == INDEX) and id != EMPTY}
    newly = {name: now for name in sorted(watched - present - ours) if before[name] not in renamed}
    gone |= newly
    # An index counts only in a store that has nothing else.
    counted = watched - {INDEX} or watched
    lost = sum(name != INDEX or counted == {INDEX} for name in gone)
    alarm = still_raised or (bool(newly) and lost > len(counted - set(gone)))
    dropped = set(meta.dropped)
    index = store.index_name
    if before.get(index) != after.get(index) and index not in ours:
        dropped |= Index(as_it_was(history, before, store)).standing
    if dropped:
        dropped = {name for name in dropped - Index(store).standing if name in store.notes or name in gone}
    return Losses(gone, alarm, sorted(dropped))


def as_it_was(history: History, files: Files, now: Store) -> Store:
    """An earlier index among the names of then and now. The notes' content is not read."""
    names = {**dict.fromkeys(files, b""), **now.files}
    index = next((name for name in files if name.lower() == INDEX.lower()), INDEX)
    return Store(now.path, {**names, now.index_name: history.blob(files.get(index))})
