"""The objects of a git repository, loose or in packs.

dulwich encodes them and reads packs. The files are placed here, so that each write is durable, a kill leaves only
temporary files that we know, and a lookup does not slow down with the number of packs.
"""

import hashlib
import io
import os
import zlib
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from dulwich.object_format import SHA1
from dulwich.objects import ObjectID, ShaFile

from retain.system import fs

if TYPE_CHECKING:
    from dulwich.pack import Pack

_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}  # as a pack numbers them
_MOST_LOOSE = 20  # more new objects than this go into one pack, which needs one sync
_MOST_OPEN_PACKS = 8  # each holds up to four descriptors, and macOS allows a process 256
_MOST_SEARCHES = 4  # after this many searches through all packs, it is cheaper to list what each one holds


def object_id(kind: bytes, data: bytes) -> ObjectID:
    digest = hashlib.sha1(b"%b %d\0" % (kind, len(data)), usedforsecurity=False)
    digest.update(data)
    return ObjectID(digest.hexdigest().encode())


class Objects:
    def __init__(self, repository: Path) -> None:
        self._repository = repository
        self._folder = os.path.join(repository, "objects")
        self._pack_folder = repository / "objects" / "pack"
        self._open_packs: dict[str, Pack] = {}
        self._searches = 0
        self._listed_packs: set[str] = set()
        self._pack_names: dict[ObjectID, str] = {}

    def close(self) -> None:
        while self._open_packs:
            self._open_packs.popitem()[1].close()

    def __contains__(self, id: ObjectID) -> bool:
        return os.path.exists(self._loose_path(id)) or self._pack_with(id) is not None

    def read(self, id: ObjectID) -> tuple[bytes, bytes]:
        """An object's kind and content. Raises KeyError if it is missing, and ValueError if it is damaged."""
        kind, data = self._read_loose(id) or self._read_packed(id)
        if object_id(kind, data) != id:
            raise ValueError(f"the object {id.decode()} has other content")
        return kind, data

    def copy_of(self, id: ObjectID) -> ShaFile:
        kind, data = self.read(id)
        number = next(number for number, name in _KINDS.items() if name == kind)
        return ShaFile.from_raw_string(number, data)

    def add(self, objects: Iterable[ShaFile]) -> None:
        """The caller holds the lock."""
        unique = list({item.id: item for item in objects}.values())
        if len(unique) > _MOST_LOOSE:
            self._write_pack(unique)
            return
        for item in unique:
            self._write_loose(item)

    def _loose_path(self, id: ObjectID) -> str:
        name = id.decode()
        return f"{self._folder}{os.sep}{name[:2]}{os.sep}{name[2:]}"

    def _read_loose(self, id: ObjectID) -> tuple[bytes, bytes] | None:
        try:
            with open(self._loose_path(id), "rb", buffering=0) as file:
                stored = file.read()
        except FileNotFoundError:
            return None
        header, _, data = zlib.decompress(stored).partition(b"\0")  # the header is, for example, `blob 120`
        return header.partition(b" ")[0], data

    def _read_packed(self, id: ObjectID) -> tuple[bytes, bytes]:
        pack = self._pack_with(id)
        if pack is None:
            raise KeyError(f"the object {id.decode()} is missing")
        number, data = pack.get_raw(id)
        return _KINDS[number], data

    def _pack_with(self, id: ObjectID) -> "Pack | None":
        if id in self._pack_names:
            return self._opened(self._pack_names[id])
        for pack in self._open_packs.values():
            if id in pack:  # not `in pack.index`, which tries every id in turn
                return pack
        self._searches += 1
        # This pattern leaves out the `._pack-...` that macOS puts beside each file on exFAT and on shares.
        names = {path.stem for path in self._pack_folder.glob("pack-*.idx")}
        for name in sorted(names - self._listed_packs):
            with closing(self._new_pack(name)) as pack:
                is_there = id in pack
                if self._searches > _MOST_SEARCHES:
                    self._pack_names.update(dict.fromkeys(pack.index, name))
                    self._listed_packs.add(name)
            if is_there:
                return self._opened(name)
        return None

    def _opened(self, name: str) -> "Pack":
        if name not in self._open_packs:
            if len(self._open_packs) >= _MOST_OPEN_PACKS:
                oldest = next(iter(self._open_packs))
                self._open_packs.pop(oldest).close()
            self._open_packs[name] = self._new_pack(name)
        return self._open_packs[name]

    def _new_pack(self, name: str) -> "Pack":
        from dulwich.pack import Pack

        return Pack(str(self._pack_folder / name), object_format=SHA1)

    def _write_loose(self, item: ShaFile) -> None:
        path = Path(self._loose_path(item.id))
        if self._is_sound(item.id, item.as_raw_string()):
            fs.sync_folder(path.parent)  # the command that wrote it may have been killed before it did this
            return
        fs.discard(path)  # a damaged copy may be read-only, and Windows would not replace that
        if not path.parent.exists():
            path.parent.mkdir(0o700)
            fs.sync_folder(self._folder)
        fs.write_atomic(path, item.as_legacy_object(), staging=self._repository)

    def _is_sound(self, id: ObjectID, data: bytes) -> bool:
        try:
            found = self._read_loose(id)
        except zlib.error:
            return False
        return found is not None and found[1] == data

    def _write_pack(self, objects: list[ShaFile]) -> None:
        from dulwich.pack import write_pack_index_v2, write_pack_objects

        pack, pack_index = io.BytesIO(), io.BytesIO()
        places, checksum = write_pack_objects(pack, objects, SHA1, deltify=False)
        write_pack_index_v2(pack_index, sorted((id, offset, crc) for id, (offset, crc) in places.items()), checksum)
        # The index comes second, since readers find a pack by it. A pack of this name holds these very bytes.
        for suffix, content in ((".pack", pack), (".idx", pack_index)):
            path = self._pack_folder / f"pack-{checksum.hex()}{suffix}"
            if not path.exists():
                fs.write_atomic(path, content.getvalue(), staging=self._repository)
