"""What a store has lost since its last snapshot, on top of what it had lost by then."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from retain.memory.history.repository import History, blob_id
from retain.memory.history.snapshots import Files, Meta, Snapshot
from retain.memory.index.parsed import Index
from retain.memory.notes.store import INDEX, Store, is_note

# Losses add up for this long, so that a snapshot after each deletion cannot hide them.
ADD_UP_FOR = timedelta(days=7)
EMPTY = blob_id(b"")


class Losses(NamedTuple):
    gone: dict[str, datetime]  # the files that vanished or were emptied, and when that was first seen
    alarm: bool
    dropped: list[str]  # the notes whose pointer left the index


NONE = Losses({}, False, [])


def ids(store: Store, before: Files) -> Files:
    """The store's files as a snapshot would hold them.

    A file that is there and cannot be read is not lost, so it keeps the content that it had `before`.
    """
    found = {name: blob_id(data) for name, data in store.files.items()}
    if not store.unread:
        return found
    unread_folders = tuple(name for name in store.unread if name.endswith("/"))
    unread = {name: id for name, id in before.items() if name in store.unread or name.startswith(unread_folders)}
    return unread | found


def has_text(files: Files, name: str) -> bool:
    return files.get(name, EMPTY) != EMPTY


def assess(
    history: History, head: Snapshot, index: Index, after: Files, now: datetime, ours: Collection[str] = ()
) -> Losses:
    """The losses of the store that `index` belongs to. `ours` names the files that our own command is changing."""
    before = history.files(head)
    # A file is no loss any more once our own command has restored it, or has removed it on purpose.
    earlier = {name: since for name, since in _still_gone(head.meta, after, now).items() if name not in ours}
    vanished = _vanished(before, after, ours)
    gone = earlier | dict.fromkeys(vanished, now)
    # Once it is raised, the alarm stays until every file is back.
    stays_raised = head.meta.alarm and bool(earlier)
    is_raised_now = bool(vanished) and _most_are_gone(before, gone)

    dropped = set(head.meta.dropped)
    index_name = index.store.index_name
    if before.get(index_name) != after.get(index_name) and index_name not in ours:
        dropped |= _earlier_index(history, before, index.store).standing
    if dropped:
        without_entry = dropped - index.standing
        dropped = {name for name in without_entry if name in index.store.notes or name in gone}
    return Losses(gone, stays_raised or is_raised_now, sorted(dropped))


def _is_watched(name: str) -> bool:
    return is_note(name) or name == INDEX


def _still_gone(last: Meta, after: Files, now: datetime) -> dict[str, datetime]:
    """The earlier losses that have not come back. Without an alarm, each is forgotten after a while."""
    missing = {name: since for name, since in last.gone.items() if not has_text(after, name)}
    if last.alarm:
        return missing
    return {name: since for name, since in missing.items() if now - since < ADD_UP_FOR}


def _vanished(before: Files, after: Files, ours: Collection[str]) -> list[str]:
    """The notes, or the index, that had text and have none now. One whose bytes are under a new name was renamed."""
    under_new_names = {id for name, id in after.items() if name not in before}
    without_text = (name for name in before if has_text(before, name) and not has_text(after, name))
    return sorted(
        name for name in without_text if _is_watched(name) and name not in ours and before[name] not in under_new_names
    )


def _most_are_gone(before: Files, gone: Collection[str]) -> bool:
    """Whether more notes are gone than are left."""
    notes = {name for name in before if is_note(name) and has_text(before, name)}
    if not notes:
        # The index counts as a note only in a store that has nothing else.
        return True
    lost = set(gone) - {INDEX}
    return len(lost) > len(notes - lost)


def _earlier_index(history: History, before: Files, store: Store) -> Index:
    """The index of an earlier snapshot, read among the names of then and of now. No earlier note is read."""
    name = next((name for name in before if name.lower() == INDEX.lower()), INDEX)
    files = {**dict.fromkeys(before, b""), **store.files, store.index_name: history.blob(before.get(name))}
    return Index(Store(store.path, files))
