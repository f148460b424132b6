"""Copies of the history in an archive, one for each machine."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from dulwich.object_store import iter_tree_contents
from dulwich.objects import ObjectID, ShaFile

from retain.memory.history.repository import History, Snapshot
from retain.system import fs, machine

_BATCH = 500  # snapshots in one pack


def all_in(archive: Path) -> list[Path]:
    """This machine's first."""
    mirrors = (path for path in fs.extended(archive).glob("history/*.git") if path.is_dir())
    return sorted(mirrors, key=lambda path: (path.stem != machine.machine_id(), path))


def push(history: History, archive: Path) -> None:
    """A mirror only gains. If our history was lost and begun anew, the old line stays there under another name."""
    fs.make_folders(fs.extended(archive), "history")
    mirror = History(archive / "history" / f"{machine.machine_id()}.git")
    with closing(mirror.objects):
        for branch in history.branches():
            theirs, new = mirror.head(branch), []
            for snapshot in history.walk(history.head(branch)):
                if theirs and snapshot.id == theirs.id:
                    break
                new.append(snapshot)
            else:
                if theirs:
                    mirror.point(f"{branch}-until-{theirs.short}", theirs.id)
            while new:
                batch, new = new[-_BATCH:], new[:-_BATCH]
                mirror.add(list(_objects(history, mirror, batch)))
                mirror.point(branch, batch[0].id)


def _objects(history: History, mirror: History, snapshots: list[Snapshot]) -> Iterator[ShaFile]:
    seen: set[ObjectID] = set()
    for snapshot in snapshots:
        inside = (entry.sha for entry in iter_tree_contents(history.objects, snapshot.tree, include_trees=True))
        for id in (*inside, snapshot.tree, snapshot.id):
            if id not in seen:
                seen.add(id)
                if id not in mirror.objects:
                    yield history.objects[id]
