"""Joining a history's many small files into few, in which most versions are stored as differences.

Each difference is against a whole version, and never against another difference. So any version is two reads away, and
the newest version of a file depends on no other.
"""

from collections.abc import Iterator

from dulwich.objects import ObjectID

from retain.base import fs
from retain.memory.history import deltas
from retain.memory.history.objects import COMMIT, TREE, Item, Objects
from retain.memory.history.repository import History

MOST_LOOSE, MOST_PACKS = 500, 12
_MOST_IN_ONE_ROUND = 20_000  # objects
_LARGEST_JOINED = 8 * fs.MIB  # a larger pack stays as it is
_LARGEST_DELTA = 0.15  # of the whole version; beyond that, the version is stored whole and is the next base
_SMALLEST_BASE = 200  # bytes


def pack_if_due(history: History) -> None:
    """The caller holds the lock. No file goes before all that it holds has been read back from the new pack."""
    objects = history.objects
    loose = objects.loose_ids()[:_MOST_IN_ONE_ROUND]
    sizes = {name: _size(objects, name) for name in objects.packs()}
    small = sorted((name for name, size in sizes.items() if size <= _LARGEST_JOINED), key=sizes.__getitem__)
    if len(loose) <= MOST_LOOSE and len(small) <= MOST_PACKS:
        return
    ids, joined = set(loose), {}
    if len(small) > MOST_PACKS:
        for name in small:
            if len(ids) >= _MOST_IN_ONE_ROUND:
                break
            joined[name] = objects.ids_in(name)
            ids.update(joined[name])
    new = objects.write_pack(list(_items(history, ids)))
    safe = {id for id in ids if objects.read_packed(id, new)}
    for id in safe.intersection(loose):
        fs.discard(objects.loose_path(id))
    for name, held in joined.items():
        if held and name != new and safe.issuperset(held):
            objects.discard_pack(name)


def _size(objects: Objects, pack: str) -> float:
    path = objects.pack_folder / f"{pack}.pack"
    return path.stat().st_size if path.exists() else float("inf")


def _items(history: History, ids: set[ObjectID]) -> Iterator[Item]:
    """An object that cannot be read is left out."""
    for versions in _versions_of_each_file(history, ids):
        base = None
        for whole in filter(None, (_item(history.objects, id) for id in versions)):
            if base and base.kind == whole.kind and len(whole.data) >= _SMALLEST_BASE:
                delta = deltas.between(base.data, whole.data, b"100644 " if whole.kind == TREE else b"\n")
                if len(delta) <= _LARGEST_DELTA * len(whole.data):
                    yield whole._replace(data=delta, base=base.id)
                    continue
            base = whole
            yield whole


def _item(objects: Objects, id: ObjectID) -> Item | None:
    try:
        return Item(id, *objects.read(id))
    except KeyError:
        return None


def _versions_of_each_file(history: History, ids: set[ObjectID]) -> list[list[ObjectID]]:
    """Newest first. A commit, and whatever none of these commits holds, stands alone."""
    commits = (each.id for id in ids if (each := _item(history.objects, id)) and each.kind == COMMIT)
    snapshots = sorted(history.readable(commits), key=lambda snapshot: snapshot.meta.at, reverse=True)
    versions: dict[tuple[str, bytes], list[ObjectID]] = {}
    for snapshot, name, id in history.contents_of(snapshots, only=ids):
        key = (snapshot.meta.store, id if id == snapshot.id else name)
        versions.setdefault(key, []).append(id)
    rest = ids.difference(*versions.values())
    return [*versions.values(), *([id] for id in sorted(rest))]
