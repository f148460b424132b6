"""Which objects of a history can be read back, and what of its snapshots is missing. Nothing is written here."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from dulwich.objects import ObjectID

from retain.base import fs, units
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.history.branches import may_have_lost_some
from retain.memory.history.objects import Objects
from retain.memory.history.repository import History, blob_id
from retain.memory.history.snapshots import Snapshot

_CHECKSUM = 20  # bytes, at the end of a pack and of its index


class Inventory(NamedTuple):
    sound: set[ObjectID]
    damaged_loose: list[ObjectID]
    damaged_packs: list[str]
    heads: dict[str, Snapshot]  # the newest snapshot of each branch, as far as one can be found
    lost_refs: list[str]  # the branches whose ref does not lead to that
    missing: dict[ObjectID, str]  # what each would hold, in words

    @property
    def is_whole(self) -> bool:
        return not (self.damaged_loose or self.damaged_packs or self.lost_refs or self.missing)

    def faults(self) -> list[str]:
        """For people."""
        found = [f"the ref of the branch {printable(branch)}" for branch in self.lost_refs]
        found += self.missing.values()
        if not found and not self.is_whole:
            files = units.count(len(self.damaged_loose) + len(self.damaged_packs), "file")
            found = [f"{files} that no snapshot needs"]
        return found


def take(history: History, given_up: set[ObjectID], *, deep: bool) -> Inventory:
    """Each file is checked. Only with `deep`, or where one is damaged, are the earlier snapshots looked through too."""
    sound, damaged_loose, damaged_packs = _check_files(history.objects)
    deep = deep or bool(damaged_loose or damaged_packs) or may_have_lost_some(history.path)
    branches = history.branches()
    heads = {branch: head for branch in branches if (head := history.newest(branch))}
    snapshots = list(heads.values())
    if deep:
        snapshots = [each for head in heads.values() for each in history.walk(head)]
        for branch, head in history.without_a_ref(sound - {each.id for each in snapshots}, snapshots).items():
            heads[branch] = head
            snapshots += history.walk(head)
    lost_refs = [branch for branch in sorted(heads) if not _leads_on(history, branch)]
    missing = {id: _in_words(each, name, id) for each, name, id in history.contents_of(snapshots) if id not in sound}
    if deep:
        for snapshot in snapshots:
            if snapshot.parent and snapshot.parent not in sound:
                missing.setdefault(snapshot.parent, f"the snapshot before {snapshot.short}")
    for branch in set(branches) - heads.keys():
        missing[_name_for(history, branch)] = f"every snapshot of the branch {printable(branch)}"
    missing = {id: what for id, what in missing.items() if id not in given_up}
    return Inventory(sound, damaged_loose, damaged_packs, heads, lost_refs, missing)


def is_whole_file(path: Path) -> bool:
    """Whether a pack, or its index, ends with the checksum of all before that."""
    if not path.exists():
        return False
    digest, left = hashlib.sha1(usedforsecurity=False), path.stat().st_size - _CHECKSUM
    with fs.open_regular(path) as file:
        while left > 0 and (chunk := file.read(min(left, fs.MIB))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()


def _check_files(objects: Objects) -> tuple[set[ObjectID], list[ObjectID], list[str]]:
    loose = objects.loose_ids()
    sound = set(filter(objects.read_loose, loose))
    # One that has just been packed is gone, and not damaged.
    damaged_loose = [id for id in loose if id not in sound and fs.exists(objects.loose_path(id))]
    damaged_packs = []
    for name in objects.packs():
        if all(is_whole_file(objects.pack_folder / f"{name}{suffix}") for suffix in (".idx", ".pack")):
            sound.update(objects.ids_in(name))
        elif name in objects.packs():
            damaged_packs.append(name)
            sound.update(id for id in objects.ids_in(name) if objects.read_packed(id, name))
    return sound, damaged_loose, damaged_packs


def _leads_on(history: History, branch: str) -> bool:
    try:
        return history.head(branch) is not None
    except RetainError:
        return False


def _name_for(history: History, branch: str) -> ObjectID:
    """What stands for a branch of which nothing is left, so that its loss can be accepted as that of an object."""
    return blob_id(os.fsencode(history.path.name + branch))


def _in_words(snapshot: Snapshot, name: bytes, id: ObjectID) -> str:
    store = Path(snapshot.meta.store)
    if id == snapshot.id or not name or name.endswith(b"/"):
        return f"the snapshot {snapshot.short} of {printable(store)}"
    return f"{printable(store / name.decode(errors='replace'))} as of {units.when(snapshot.meta.at)}"
