"""Keeping the history and its mirror whole and small."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from retain.base import fs, own_folders, units
from retain.base.errors import RetainError, cause
from retain.base.printable import printable
from retain.memory.change import locking
from retain.memory.history import inventory, mirror, packing, repair
from retain.memory.history import recorder as recording
from retain.memory.history.branches import branch_of
from retain.memory.history.recorder import Recorder
from retain.memory.history.repository import History
from retain.memory.history.snapshots import Snapshot
from retain.memory.notes.store import Store

_MOST_NAMED = 3


class Upkept(NamedTuple):
    remarks: list[str]  # about what was mended
    problems: list[str]


class Damage(NamedTuple):
    repository: Path
    faults: list[str]
    is_own: bool  # false for another machine's mirror


def look_after(
    recorder: Recorder, paths: list[Path], *, deep: bool, give_up: bool = False, found: Snapshot | None = None
) -> Upkept:
    """Mend the history from the stores at `paths` and from its mirrors, and pack it.

    `give_up` accepts what is lost. `found` is the newest snapshot of the first store, whose branch may be gone.
    """
    history = recorder.history
    if not found and not fs.exists(history.path):
        return Upkept([], [])
    try:
        # The snapshots that come before this have already told of any change that was cut short.
        with locking.locked(history, lambda notice: None):
            if found and not recorder.head(paths[0]):
                history.point(branch_of(paths[0]), found.id)
                deep = True
            lost = recorder.mend(_read(recorder, paths), deep=deep).lost
            if lost and give_up:
                repair.give_up(history, lost)
                lost = recorder.mend([], deep=deep).lost
            packing.pack_if_due(history)
    except (RetainError, OSError) as error:
        return Upkept([], [f"The history in {printable(fs.plain(history.path))} was not checked: {cause(error)}"])
    return _in_words(history, history.mended, list(lost.values()))


def pack(recorder: Recorder) -> None:
    """For a user who has only the hooks. It is left for another time if a command has the lock."""
    with suppress(RetainError, OSError), locking.locked(recorder.history, lambda notice: None, wait=0):
        packing.pack_if_due(recorder.history)


def look_after_mirror(history: History, place: Path, *, deep: bool) -> Upkept:
    """The caller holds the lock. What the history has lost too is reported there."""
    with closing(History(place, lambda: [history.path])) as mirrored:
        done = repair.repair(mirrored, [], repair.given_up_in(history), deep=deep)
        packing.pack_if_due(mirrored)
        reported = inventory.take(history, set(), deep=True).missing if done.lost else {}
        only_here = {id: what for id, what in done.lost.items() if id not in reported}
        return _in_words(mirrored, done.mended, list(only_here.values()))


def look_after_mirrors(recorder: Recorder, *, deep: bool, give_up: bool) -> Upkept:
    result = Upkept([], [])
    history = recorder.history
    if not fs.exists(history.path):
        return result
    for place in mirror.within_reach():
        try:
            with locking.locked(history, lambda notice: None):
                if give_up:
                    with closing(History(place, lambda: [history.path])) as mirrored:
                        if lost := repair.repair(mirrored, [], set(), deep=True).lost:
                            repair.give_up(history, lost)
                done = look_after_mirror(history, place, deep=deep)
        except (RetainError, OSError) as error:
            done = Upkept([], [f"The mirror {printable(place)} was not checked: {cause(error)}"])
        result.remarks.extend(done.remarks)
        result.problems.extend(done.problems)
    return result


def mirror_history(claude_dir: Path, archive: Path, *, deep: bool) -> Upkept:
    """Only with `deep` is the mirror checked first, and mended."""
    if not os.path.exists(own_folders.history_dir()):
        return Upkept([], [])
    try:
        with recording.opened(claude_dir) as recorder, locking.locked(recorder.history, lambda notice: None):
            place = mirror.own_in(archive)
            done = Upkept([], [])
            if deep and fs.is_folder(place):
                done = look_after_mirror(recorder.history, place, deep=True)
            mirror.push(recorder.history, archive)
            return done
    except (RetainError, OSError) as error:
        why = f"The history of the stores was not mirrored to {printable(fs.plain(archive))}: {cause(error)}"
        return Upkept([], [why])


def damage(archives: Iterable[Path], *, deep: bool) -> list[Damage]:
    """In the history, and in each mirror in these archives. Nothing is written."""
    own = own_folders.history_dir()
    places = {own: True} if fs.exists(own) else {}
    for archive in archives:
        places |= {place: place.name == mirror.own_in(archive).name for place in mirror.all_in(archive)}
    found = (Damage(Path(fs.plain(place)), faults_in(place, deep=deep), is_own) for place, is_own in places.items())
    return [each for each in found if each.faults]


def faults_in(place: Path, *, deep: bool) -> list[str]:
    """Of the history or of a mirror, less what the user has given up."""
    with closing(History(own_folders.history_dir())) as history:
        given_up = repair.given_up_in(history)
    with closing(History(place)) as history:
        try:
            return inventory.take(history, given_up, deep=deep).faults()
        except (RetainError, OSError) as error:
            return [cause(error)]


def _read(recorder: Recorder, paths: list[Path]) -> Iterator[Store]:
    for path in paths:
        with suppress(RetainError):
            yield recorder.read(path)


def _in_words(history: History, mended: list[str], lost: list[str]) -> Upkept:
    opening, result = f"The history in {printable(fs.plain(history.path))} was damaged.", Upkept([], [])
    if mended:
        result.remarks.append(f"{opening} Mended: {units.some(mended, _MOST_NAMED)}.")
    if lost:
        result.problems.append(
            f"{opening} No other copy has {units.some(lost, _MOST_NAMED)}. If you need that text, try "
            "`retain memory rescue`. To accept the loss:\n  retain memory snapshot --accept-damage"
        )
    return result
