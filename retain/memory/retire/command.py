"""`retain memory retire`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from retain.base import fs, units
from retain.base.errors import RetainError, UsageError
from retain.base.printable import printable
from retain.memory.change.change import Change, FileEdit
from retain.memory.history.snapshots import RETIRE, Retirement
from retain.memory.index.parsed import Index
from retain.memory.notes.resolve import find_file, refuse_if_unread
from retain.memory.notes.store import RETIRED
from retain.memory.reading import read_existing_store
from retain.memory.retire import edits as retire_edits
from retain.memory.retire.edits import OpenItem
from retain.memory.stores import Stores

_LONGEST_SKILL_NAME = 64  # the client's limit


class RetireRequest(NamedTuple):
    """As given on the command line."""

    names: list[str]
    reason: str | None = None
    into: str | None = None
    lift_into: str | None = None
    to_skill: bool = False
    to_repo: Path | None = None

    @property
    def destinations(self) -> int:
        """How many places were named for the notes' text."""
        return sum(1 for place in (self.into, self.to_skill, self.to_repo) if place)


class Retiring(NamedTuple):
    change: Change
    live: list[OpenItem]
    exports: list[Path]  # the skills or files that the notes become, or became
    warnings: list[str]


def prepare(stores: Stores, path: Path, request: RetireRequest) -> Retiring:
    if request.destinations > 1:
        raise UsageError("Give only one of --into, --to-skill and --to-repo.")
    if not request.names or not (request.reason or request.destinations):
        raise UsageError('Name the notes, and say why: retain memory retire NOTE --reason "shipped in 2.3"')
    index = Index(read_existing_store(path))
    notes = list(dict.fromkeys(_find_note(stores, index, text) for text in request.names))
    into = _find_note(stores, index, request.into) if request.into else None
    lift_into = _find_note(stores, index, request.lift_into) if request.lift_into else None
    if into in notes or lift_into in notes:
        raise UsageError("The note that takes the text must be one that stays. Name another.")

    targets = _export_targets(stores, path, notes, request)
    reason = request.reason or ("merged" if into else "moved")
    retirement = Retirement(
        notes=notes,
        day=units.now().astimezone().date(),
        reason=" ".join(reason.split()),
        into=into,
        lift_into=lift_into,
        exports={name: str(target) for name, target in targets.items()},
    )
    live = retire_edits.open_items_in(index, notes)
    edits = retire_edits.edits(index, retirement, live, stores.cap)
    outside = [
        FileEdit(target, None, retire_edits.exported_text(index.store.notes[name], target))
        for name, target in targets.items()
    ]
    change = Change(index.store, edits, RETIRE, notes, outside, retirement=retirement)
    return Retiring(change, live, list(targets.values()), [])


def _find_note(stores: Stores, index: Index, text: str) -> str:
    store, names = index.store, index.names
    name = find_file(names, text)
    if name and name in store.notes:
        return name
    refuse_if_unread(store, text)
    if name and name.startswith(RETIRED):
        undo = stores.command("retire", store.path, "--undo", notes=[name.removeprefix(RETIRED)])
        raise RetainError(f"{printable(text)} is retired already. To bring it back:\n  {undo}")
    likely = names.likely(text)
    hint = f"Did you mean {units.some(likely, 3)}?" if likely else "`retain memory recall TEXT` finds one."
    raise RetainError(f"{printable(store.path)} has no note '{printable(text)}'. {hint}")


def _export_targets(stores: Stores, store: Path, notes: list[str], request: RetireRequest) -> dict[str, Path]:
    """The new file outside the store that each note becomes."""
    if request.to_repo:
        targets = {name: _repository_file(store, name, request.to_repo, len(request.names) > 1) for name in notes}
    elif request.to_skill:
        targets = {name: stores.skill_file(store, _skill_name(name)) for name in notes}
    else:
        return {}
    taken: set[Path] = set()
    for target in targets.values():
        if fs.exists(target) or target in taken:
            raise RetainError(f"{printable(target)} is already there, and is never overwritten. Choose another place.")
        taken.add(target)
    return targets


def _repository_file(store: Path, note: str, given: Path, is_one_of_several: bool) -> Path:
    target = fs.absolute(given)
    if is_one_of_several or os.path.isdir(target):
        target /= Path(note).name
    if fs.real(target).is_relative_to(fs.real(store)):
        raise RetainError(f"{printable(target)} is inside the store. Give a path in the repository.")
    return target


def _skill_name(note: str) -> str:
    """`release-steps` for `ops/Release_steps.md`."""
    words = re.sub(r"[\W_]+", "-", Path(note).stem.lower()).strip("-")
    return words[:_LONGEST_SKILL_NAME] or "note"
