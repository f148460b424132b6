"""`retain memory restore`, and its undo."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from retain.errors import ArchiveAbsentError, RetainError, UsageError
from retain.memory.change.change import Change
from retain.memory.edit import restore, reversal
from retain.memory.history import losses, mirror
from retain.memory.history import recorder as recording
from retain.memory.history.repository import History
from retain.memory.history.snapshots import RESTORE, UNDO_RESTORE, Snapshot
from retain.memory.history.timeline import Timeline
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.memory.notes.store import INDEX, Edits, Store
from retain.system import fs
from retain.system.printable import printable
from retain.workflows.memory.reading import open_timeline
from retain.workflows.memory.stores import Stores

_SNAPSHOT_ID = re.compile("[0-9a-f]{7,40}")  # such as `3fa9c01b2e`; a shorter word, such as `face`, is taken for a note


class RestoreRequest(NamedTuple):
    note: str | None
    at: str | None


def prepare(stores: Stores, path: Path, request: RestoreRequest, archive: Path | None) -> Change:
    if fs.exists(path) and not fs.is_folder(path):
        raise RetainError(
            f"{printable(path)} is a broken link, or a file. Connect its drive, or remove it and restore again."
        )
    if archive:
        return _from_mirror(storage.read(path), request, fs.real(archive))
    with open_timeline(stores, path) as timeline, recording.opened(stores.claude_dir) as recorder:
        gone = recorder.losses(Index(timeline.store)).gone
        return Change(timeline.store, _edits(timeline, request, list(gone)), RESTORE)


def prepare_undo(stores: Stores, path: Path, request: RestoreRequest) -> tuple[Change, list[str]]:
    """The reverse of the last restore that has not been undone, and warnings about what stays."""
    if request.note or request.at:
        raise UsageError("--undo reverses the last restore, and takes no note or time.")
    with open_timeline(stores, path) as timeline:
        undone = 0
        for step in timeline.steps():
            if step.reason == UNDO_RESTORE:
                undone += 1
            elif step.reason == RESTORE:
                if not undone:
                    reverse = reversal.of_step(timeline, step)
                    return Change(timeline.store, reverse.edits, UNDO_RESTORE), reverse.warnings(path)
                undone -= 1
    raise RetainError(f"There is no restore of {printable(path)} to undo.")


def _edits(timeline: Timeline, request: RestoreRequest, gone: list[str]) -> Edits:
    note, at = request
    if note and not at and _names_a_snapshot(timeline, note):
        note, at = None, note
    version = timeline.at(at) if at else None
    store = timeline.store
    if note:
        edits = restore.one(timeline, timeline.name(note), version)
    elif version:
        edits = restore.whole(timeline, version)
    else:
        edits = restore.missing(timeline, gone)
        edits = {name: data for name, data in edits.items() if not _is_there_in_another_spelling(store, name)}
    # Where the volume ignores letter case, an old version of a file takes the name that the file has today.
    return {storage.spelling(store.path, name): data for name, data in edits.items()}


def _names_a_snapshot(timeline: Timeline, word: str) -> bool:
    return bool(_SNAPSHOT_ID.fullmatch(word)) and f"{word}.md" not in timeline.now.files


def _is_there_in_another_spelling(store: Store, name: str) -> bool:
    """Such a note was renamed, and is not missing. The index gets its old lines back under either name."""
    spelled = storage.spelling(store.path, name)
    return name != INDEX and spelled != name and spelled in store.files


def _from_mirror(store: Store, request: RestoreRequest, archive: Path) -> Change:
    """From the first mirror of this store that has something to give: this machine's, and then the others'."""
    if not fs.is_folder(archive):
        raise ArchiveAbsentError(f"Archive {printable(archive)} is not there. Connect the drive.")
    other_stores: set[str] = set()
    nothing_to_do: Change | None = None
    first_error: RetainError | None = None
    for history, head in _mirrored_heads(archive):
        if not _is_same_store(head.meta.store, store.path):
            other_stores.add(head.meta.store)
            continue
        timeline = Timeline(history, head, store)
        try:
            change = Change(store, _edits(timeline, request, _lacking(timeline, head)), RESTORE)
        except RetainError as error:
            first_error = first_error or error
            continue
        if change.effective:
            return change
        nothing_to_do = change
    if nothing_to_do:
        return nothing_to_do
    if first_error:
        raise first_error
    listed = "".join(f"\n  {printable(name)}" for name in sorted(other_stores))
    raise RetainError(
        f"{printable(archive)} has no mirror of {printable(store.path)}. Name a store with --store. "
        f"It has:{listed or ' none; a scheduled run makes the mirror.'}"
    )


def _mirrored_heads(archive: Path) -> Iterator[tuple[History, Snapshot]]:
    """The newest snapshot of each store in each mirror. `archive` may also be one mirror itself."""
    for place in [archive] if archive.suffix == ".git" else mirror.all_in(archive):
        with closing(History(place)) as history:
            heads = [head for branch in history.branches() if (head := history.head(branch))]
            for head in sorted(heads, key=lambda head: head.meta.at, reverse=True):
                is_of_an_outside_file = head.meta.outside and not history.files(head)
                if not is_of_an_outside_file:
                    yield history, head


def _is_same_store(recorded: str, store: Path) -> bool:
    """Another machine may keep its Claude folder elsewhere, so only the store's name and its project folder count."""
    return tuple(re.split(r"[\\/]", recorded)[-2:]) == store.parts[-2:]


def _lacking(timeline: Timeline, head: Snapshot) -> list[str]:
    """The files that a mirror has and the store lacks, and those whose loss had raised the mirror's alarm."""
    mirrored = timeline.history.files(head)
    absent = [name for name in mirrored if name not in timeline.now.files and losses.has_text(mirrored, name)]
    if head.meta.alarm:
        absent += [name for name in head.meta.gone if name not in timeline.store.files]
    return absent
