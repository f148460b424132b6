"""`retain memory split --undo`."""

from pathlib import Path
from typing import NamedTuple

from retain.base import fs
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.change.change import Change, FileEdit
from retain.memory.change.changing_file import content_of
from retain.memory.history.snapshots import UNDO_SPLIT
from retain.memory.history.timeline import outside_digest
from retain.memory.notes import store as storage
from retain.memory.notes.store import RETIRED, Store
from retain.memory.split import in_store, past_splits
from retain.memory.split.command import Target, last_split, locate
from retain.memory.split.past_splits import PastSplit
from retain.memory.stores import Stores


class SplitUndo(NamedTuple):
    target: Target
    split: PastSplit
    change: Change
    removed: list[Path]
    kept: list[Path]  # the successors that were edited since
    warnings: list[str]


def prepare(stores: Stores, given: Path) -> SplitUndo:
    target = locate(stores, given)
    file, split = target.file, last_split(stores, target)
    if not split:
        raise RetainError(
            f"No split of {printable(file)} is on record. Name the router, by the path that it had when split."
        )
    _refuse_if_retired(stores, target)
    router = content_of(file)
    is_unedited = router is not None and (outside_digest(router) == split.router or router == split.original)
    if fs.exists(file) and not is_unedited:
        raise RetainError(
            f"{printable(file)} was edited since the split, and an undo would discard that. Nothing was changed.\n"
            "Rename it, run the undo again, and copy your edits into the original that comes back."
        )

    edits, removed, kept = [FileEdit(file, router, split.original, split.mode)], [], []
    for successor, known_digest in split.successors.items():
        data = content_of(successor)
        if not fs.exists(successor):
            edits.append(FileEdit(successor, None, None))  # naming it tells the history that it is no loss
        elif data is not None and outside_digest(data) == known_digest and not fs.is_link_at(successor):
            edits.append(FileEdit(successor, data, None))
            removed.append(successor)
        else:
            kept.append(successor)

    change = _as_change(target, split, edits)
    warnings = [
        f"{printable(path)} was edited since the split, so it stays. The original lacks those edits." for path in kept
    ]
    if target.store:
        name = in_store.name_in(target.store, file)
        if findings := in_store.new_findings(change.base, change.edits, name, stores.settings):
            warnings.append(f"Afterwards `retain memory check` reports {in_store.described(findings)}.")
    return SplitUndo(target, split, change, removed, kept, warnings)


def _refuse_if_retired(stores: Stores, target: Target) -> None:
    if not target.store or fs.exists(target.file):
        return
    name = in_store.name_in(target.store, target.file)
    if fs.exists(target.store / RETIRED / name):
        undo = stores.command("retire", target.store, "--undo", notes=[name])
        raise RetainError(f"{printable(name)} was retired since the split. Bring it back first:\n  {undo}")


def _as_change(target: Target, split: PastSplit, edits: list[FileEdit]) -> Change:
    subjects, folders = [past_splits.subject(target.file, target.store)], split.new_folders
    if not target.store:
        return Change(Store(target.file, {}), {}, UNDO_SPLIT, subjects, edits, folders)
    as_read = in_store.edits_in(target.store, {edit.path: edit.before for edit in edits})
    in_the_store = in_store.edits_in(target.store, {edit.path: edit.after for edit in edits})
    return Change(storage.read(target.store).edited(as_read), in_the_store, UNDO_SPLIT, subjects, [], folders)
