"""Mirrors of the history in an archive, one for each machine."""

from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from dulwich.objects import ObjectID

from retain import config, state
from retain.errors import RetainError
from retain.memory.history.objects import Item
from retain.memory.history.repository import History
from retain.system import fs, machine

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
    for start in range(0, len(missing), _BATCH):
        batch, new = missing[start : start + _BATCH], []
        for _, _, id in history.contents_of(batch):
            with suppress(RetainError):
                new += [Item(id, *history.read(id))] if id not in held else []
        mirror.add(new)
        held.update(each.id for each in new)
        mirror.point(branch, batch[-1].id)
