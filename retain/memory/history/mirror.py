"""Mirrors of the history in an archive, one for each machine."""

import stat
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from dulwich.objects import ObjectID

from retain.memory.history.repository import History
from retain.memory.history.snapshots import Snapshot
from retain.system import fs, machine

_BATCH = 500  # snapshots in one pack


def all_in(archive: Path) -> list[Path]:
    """This machine's mirror comes first."""
    mirrors = (path for path in fs.extended(archive).glob("history/*.git") if path.is_dir())
    this_machine = machine.machine_id()
    return sorted(mirrors, key=lambda path: (path.stem != this_machine, path))


def push(history: History, archive: Path) -> None:
    """Bring this machine's mirror up to date. The caller holds the lock."""
    fs.make_folders(fs.extended(archive), "history")
    with closing(History(archive / "history" / f"{machine.machine_id()}.git")) as mirror:
        mirror.discard_temporary()
        for branch in history.branches():
            _push_branch(history, mirror, branch)


def _push_branch(history: History, mirror: History, branch: str) -> None:
    mirrored = mirror.head(branch)
    mirrored_id = mirrored.id if mirrored else None
    newest_first = history.walk(history.head(branch))
    missing = list(takewhile(lambda snapshot: snapshot.id != mirrored_id, newest_first))[::-1]
    # A mirror only gains. If our history was lost and begun anew, the old one stays there under another name.
    if mirrored and missing and missing[0].parent != mirrored.id:
        mirror.point(f"{branch}-until-{mirrored.short}", mirrored.id)
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        with mirror.reading():
            lacking = [id for id in _ids_in(history, batch) if id not in mirror.objects]
        with history.reading():
            objects = [history.objects.copy_of(id) for id in lacking]
        mirror.add(objects)
        mirror.point(branch, batch[-1].id)


def _ids_in(history: History, snapshots: list[Snapshot]) -> Iterator[ObjectID]:
    """Each object of these snapshots, once."""
    seen: set[ObjectID] = set()
    for snapshot in snapshots:
        yield snapshot.id
        pending = [(stat.S_IFDIR, snapshot.tree)]
        while pending:
            mode, id = pending.pop()
            if id in seen:
                continue
            seen.add(id)
            yield id
            if stat.S_ISDIR(mode):
                pending += [(mode, id) for _, mode, id in history.entries(id) if id not in seen]
