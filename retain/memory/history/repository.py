"""Snapshots of stores in a bare git repository: a branch for each store, a commit for each change.

Objects are built here byte for byte, so no git setting, filter or hook has a say.
"""

import hashlib
import os
import re
import stat
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from dulwich.errors import ChecksumMismatch, FileFormatException
from dulwich.object_store import DiskObjectStore, iter_tree_contents
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tree
from dulwich.pack import Pack
from dulwich.refs import DiskRefsContainer, Ref

from retain.errors import RetainError
from retain.memory.notes.store import Store
from retain.state import Instant
from retain.system import formats, fs

Files = dict[str, ObjectID]  # name: blob id
_TRAILER = b"\nRetain: "
_HEADS = b"refs/heads/"
_MOST_LOOSE = 20  # more new objects than this go into one pack, with one sync


class Meta(msgspec.Struct, frozen=True, kw_only=True):
    """The last line of each commit's message. It names no commit, so history can be rewritten to purge a secret."""

    version: int
    at: Instant
    store: str
    claude_dir: str
    reason: str
    session: str | None = None
    subjects: list[str] = []  # the notes that one of our commands was asked to work on
    gone: dict[str, Instant] = {}  # files that vanished by another's hand, and when that was first seen
    alarm: bool = False
    dropped: list[str] = []  # notes whose pointer left the index


class Snapshot(NamedTuple):
    id: ObjectID
    parent: ObjectID | None
    tree: ObjectID
    meta: Meta

    @property
    def short(self) -> str:
        return self.id[:10].decode()


def blob_id(data: bytes) -> ObjectID:
    return ObjectID(hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest().encode())


def branch_of(store: Path) -> str:
    name = store.parent.name if store.name == "memory" else store.name
    digest = hashlib.sha256(os.fsencode(os.path.normcase(store))).hexdigest()[:8]
    return f"{re.sub('[^A-Za-z0-9]+', '-', name)[-40:].strip('-') or 'store'}-{digest}"


class _Objects(DiskObjectStore):
    def _update_pack_cache(self) -> list[Pack]:
        """On exFAT and on shares macOS puts a `._NAME` beside a file, which dulwich would read as one more pack."""
        new = super()._update_pack_cache()
        companions = [self._pack_cache.pop(name) for name in list(self._pack_cache) if name.startswith("._")]
        return [pack for pack in new if not any(pack is companion for companion in companions)]


class History:
    def __init__(self, path: Path) -> None:
        self.path = fs.extended(path)
        self.objects = _Objects(self.path / "objects", fsync_object_files=True)
        self._refs = DiskRefsContainer(os.fsencode(self.path))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (
            KeyError,
            ValueError,
            AssertionError,
            AttributeError,
            FileFormatException,
            ChecksumMismatch,
            struct.error,
            zlib.error,
        ) as error:
            raise RetainError(
                f"The history in {fs.plain(self.path)} is damaged ({error}). `git fsck` there says how. "
                "Move it aside to start anew; `retain memory restore --from ARCHIVE` reads its mirror."
            ) from None

    def branches(self) -> list[str]:
        # Not `keys`: it puts a `/` in the path, which in the long spelling of Windows finds nothing.
        names = self._refs.allkeys()
        return sorted(os.fsdecode(name.removeprefix(_HEADS)) for name in names if name.startswith(_HEADS))

    def head(self, branch: str) -> Snapshot | None:
        with self._reading():
            id = self._refs.read_ref(Ref(f"refs/heads/{branch}".encode()))
        return self.snapshot(ObjectID(id)) if id else None

    def snapshot(self, id: ObjectID) -> Snapshot:
        with self._reading():
            commit = cast(Commit, self.objects[id])
            meta = msgspec.json.decode(commit.message.rpartition(_TRAILER)[2], type=Meta)
        formats.check_version(meta.version, self.path)
        return Snapshot(id, commit.parents[0] if commit.parents else None, commit.tree, meta)

    def walk(self, snapshot: Snapshot | None) -> Iterator[Snapshot]:
        """From a snapshot back to the first."""
        while snapshot:
            yield snapshot
            snapshot = self.before(snapshot)

    def before(self, snapshot: Snapshot) -> Snapshot | None:
        return self.snapshot(snapshot.parent) if snapshot.parent else None

    def files(self, snapshot: Snapshot | None) -> Files:
        with self._reading():
            entries = iter_tree_contents(self.objects, snapshot.tree) if snapshot else ()
            return {os.fsdecode(entry.path): entry.sha for entry in entries}

    def blob(self, id: ObjectID | None) -> bytes:
        with self._reading():
            data = self.objects[id].as_raw_string() if id else b""
            if id and blob_id(data) != id:
                raise ValueError(f"the object {id.decode()} has other content")
        return data

    def commit(self, store: Store, files: Files, parent: Snapshot | None, meta: Meta) -> Snapshot:
        """The caller holds the lock."""
        held = set(self.files(parent).values())
        new: list[ShaFile] = [Blob.from_string(store.files[name]) for name, id in files.items() if id not in held]
        commit = Commit()
        commit.tree = _tree(files, new)
        commit.parents = [parent.id] if parent else []
        commit.author = commit.committer = b"retain <retain@localhost>"
        commit.author_time = commit.commit_time = int(meta.at.timestamp())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = meta.reason.encode() + b"\n" + _TRAILER + msgspec.json.encode(meta) + b"\n"
        self.add([*new, commit])
        self.point(branch_of(store.path), commit.id)
        return Snapshot(commit.id, parent.id if parent else None, commit.tree, meta)

    def add(self, objects: list[ShaFile]) -> None:
        if not (self.path / "config").exists():
            self.path.mkdir(0o700, exist_ok=True)
            for name in ("objects/pack", "objects/info", "refs/heads"):
                fs.make_folders(self.path, name)
            fs.write_atomic(self.path / "config", b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n")
        unique = {item.id: item for item in objects}
        if len(unique) > _MOST_LOOSE:
            for stale in self.path.glob("objects/pack/*.idx.lock"):  # from a writer that was killed
                fs.unlink(stale)
            self.objects.add_objects([(item, None) for item in unique.values()])
            fs.sync_folder(self.path / "objects/pack")
            return
        for id, item in unique.items():
            folder = self.path / "objects" / id[:2].decode()
            fs.discard(folder / f"{id[2:].decode()}.lock")
            self.objects.add_object(item)
            fs.sync_folder(folder)

    def point(self, branch: str, id: ObjectID) -> None:
        """Without git's lock file, which a crash would leave. A bare `git log` shows the store written last."""
        fs.make_folders(self.path, "refs/heads")  # `git gc` may have removed it
        fs.write_atomic(self.path / "refs/heads" / branch, id + b"\n")
        head = f"ref: refs/heads/{branch}\n".encode()
        if not (self.path / "HEAD").exists() or (self.path / "HEAD").read_bytes() != head:
            fs.write_atomic(self.path / "HEAD", head)


def _tree(files: Files, new: list[ShaFile]) -> ObjectID:
    tree = Tree()
    folders: dict[str, Any] = {}
    for name, id in files.items():
        folder, _, rest = name.partition("/")
        if rest:
            folders.setdefault(folder, {})[rest] = id
        else:
            tree.add(os.fsencode(name), stat.S_IFREG | 0o644, id)
    for folder, inside in folders.items():
        tree.add(os.fsencode(folder), stat.S_IFDIR, _tree(inside, new))
    new.append(tree)
    return tree.id
