"""Mirrors of the history in an archive, one for each machine."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from dulwich.objects import ObjectID

from retain.base import config, fs, machine, state
from retain.base.errors import RetainError
from retain.memory.history.objects import Item
from retain.memory.history.repository import History
from retain.memory.history.snapshots import Snapshot

_BATCH = 500  # snapshots in one pack


def all_in(archive: Path) -> list[Path]:
    """This machine's mirror comes first."""
    mirrors = (path for path in fs.extended(archive).glob("history/*.git") if path.is_dir())
    this_machine = machine.machine_id()
    return sorted(mirrors, key=lambda path: (path.stem != this_machine, path))


def own_in(archive: Path) -> Path:
    return archive / "history" / f"{machine.machine_id()}.git"


def within_reach() -> list[Path]:
    """This machine's mirrors in the archives that it knows."""
    archives: list[str] = []
    with suppress(RetainError):
        archives += filter(None, [config.load().archive])
    with suppress(RetainError):
        archives += reversed(state.load().archives)
    places = dict.fromkeys(own_in(fs.real(archive)) for archive in archives)
    return [place for place in places if fs.is_folder(place)]


def push(history: History, archive: Path) -> None:
    """Bring this machine's mirror up to date. The caller holds the lock. An object that cannot be read is left out."""
    fs.make_folders(fs.extended(archive), "history")
    with closing(History(own_in(archive))) as mirror:
        mirror.discard_temporary()
        held = mirror.objects.every_id()
        for branch in history.branches():
            _push_branch(history, mirror, branch, held)


def _push_branch(history: History, mirror: History, branch: str, held: set[ObjectID]) -> None:
    mirrored = mirror.newest(branch, even_without_a_ref=False)
    mirrored_id = mirrored.id if mirrored else None
    newest_first = history.walk(history.newest(branch))
    missing = list(takewhile(lambda snapshot: snapshot.id != mirrored_id, newest_first))[::-1]
    # A mirror only gains. If our history was lost and begun anew, the old one stays there under another name.
    if mirrored and missing and missing[0].parent != mirrored.id:
        mirror.point(f"{branch}-until-{mirrored.short}", mirrored.id)
    for last in _copy(missing, history, mirror, held):
        mirror.point(branch, last.id)


def fetch(history: History, mirrored: History, head: Snapshot, held: set[ObjectID]) -> None:
    """Copy a snapshot of a mirror, and all before it, into a history that has the objects `held`. No branch moves."""
    list(_copy(list(mirrored.walk(head))[::-1], mirrored, history, held))


def _copy(snapshots: list[Snapshot], source: History, target: History, held: set[ObjectID]) -> Iterator[Snapshot]:
    """The snapshots are oldest first. It yields the last of each batch, once that is written."""
    for start in range(0, len(snapshots), _BATCH):
        batch, new = snapshots[start : start + _BATCH], []
        for _, _, id in source.contents_of(batch):
            with suppress(RetainError):
                new += [Item(id, *source.read(id))] if id not in held else []
        target.add(new)
        held.update(each.id for each in new)
        yield batch[-1]
