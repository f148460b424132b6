"""Recording again what a history has lost to damage, from the notes or from another copy of the history."""

import io
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from dulwich.object_format import SHA1
from dulwich.objects import ObjectID

from retain.base import formats, fs
from retain.base.errors import RetainError
from retain.memory.history import inventory
from retain.memory.history.inventory import Inventory
from retain.memory.history.objects import BLOB, DAMAGE, Item, Objects, item
from retain.memory.history.repository import History


class Repaired(NamedTuple):
    mended: list[str]  # in words
    lost: dict[ObjectID, str]


class _GivenUp(msgspec.Struct):
    """The objects whose loss the user has accepted."""

    version: int
    objects: list[str]


def repair(history: History, contents: Iterable[bytes], given_up: set[ObjectID], *, deep: bool) -> Repaired:
    """`contents` are those of the files that are in the stores now. The caller holds the lock."""
    reindexed = _rebuild_indexes(history.objects)
    found = inventory.take(history, given_up, deep=deep)
    if found.is_whole:
        return Repaired(reindexed, {})
    new = {each.id: each for each in (item(BLOB, data) for data in contents) if each.id in found.missing}
    new |= {each.id: each for each in _readable(history, found.missing.keys() - new.keys())}
    if new:
        history.add(new.values())
    for branch in found.lost_refs:
        history.point(branch, found.heads[branch].id)
    lost = {id: what for id, what in found.missing.items() if not history.objects.is_sound(id)}
    _clear_damaged_files(history, found, set(lost))
    return Repaired(reindexed + [fault for fault in found.faults() if fault not in lost.values()], lost)


def given_up_in(history: History) -> set[ObjectID]:
    with suppress(RetainError):  # there is no such file; if it is damaged, the losses are reported again
        return {ObjectID(id.encode()) for id in formats.read_json(_list_of(history), _GivenUp, "").objects}
    return set()


def give_up(history: History, ids: Iterable[ObjectID]) -> None:
    every = sorted(id.decode() for id in {*given_up_in(history), *ids})
    formats.write_json(_list_of(history), _GivenUp(formats.VERSION, every))


def _list_of(history: History) -> Path:
    return history.path / "retain-given-up.json"


def _readable(history: History, ids: Iterable[ObjectID]) -> Iterator[Item]:
    for id in ids:
        with suppress(RetainError):
            yield Item(id, *history.read(id))


def _rebuild_indexes(objects: Objects) -> list[str]:
    """A pack's index can be worked out from the pack. One that is missing after a kill is not worth a word."""
    rebuilt = []
    for pack in objects.pack_folder.glob("pack-*.pack"):
        index = pack.with_suffix(".idx")
        if inventory.is_whole_file(index) or not inventory.is_whole_file(pack):
            continue
        from dulwich.pack import PackData, write_pack_index_v2

        content = io.BytesIO()
        with suppress(*DAMAGE), closing(PackData(pack, SHA1)) as data:
            write_pack_index_v2(content, data.sorted_entries(), data.calculate_checksum())
            rebuilt += [index.name] if index.exists() else []
            objects.close()
            objects.replace(index, content.getvalue())
    return rebuilt


def _clear_damaged_files(history: History, found: Inventory, lost: set[ObjectID]) -> None:
    """A file stays while it is all that is left of something, since an expert might still get that out."""
    objects = history.objects
    for id in set(found.damaged_loose) - lost:
        if not objects.read_loose(id):
            fs.discard(objects.loose_path(id))
    for name in found.damaged_packs:
        ids = objects.ids_in(name)
        may_hold_a_lost_one = bool(lost.intersection(ids) if ids else lost)
        if may_hold_a_lost_one:
            continue
        saved = list(_readable(history, ids))
        new = objects.write_pack(saved) if saved else ""
        if new != name and all(objects.read_packed(each.id, new) for each in saved):
            objects.discard_pack(name)
