"""Snapshots of stores in a bare git repository: a branch for each store, and a commit for each change.

Objects are built here byte for byte, so no git setting, filter or script has a say.
"""

import hashlib
import os
import re
import stat
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import msgspec
from dulwich.errors import ApplyDeltaError, ChecksumMismatch, FileFormatException
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tree, parse_tree
from dulwich.refs import DiskRefsContainer, Ref

from retain.errors import RetainError
from retain.memory.history.objects import Objects, object_id
from retain.memory.history.snapshots import Files, Meta, Snapshot
from retain.system import formats, fs

# In a snapshot's tree, `.retain-outside/0.before` and `0.after` are the first file outside the store that it touched.
OUTSIDE = ".retain-outside"
_TRAILER = b"\nRetain: "
_HEADS = b"refs/heads/"
_ID_LENGTH = 20  # bytes
# A commit begins with `tree ID`, and then with `parent ID` unless it is the first.
_COMMIT_START = re.compile(rb"tree ([0-9a-f]{40})\n(?:parent ([0-9a-f]{40})\n)?")
_META = msgspec.json.Decoder(Meta)
# What dulwich, zlib and msgspec raise for an object or a pack that is missing, cut short or garbled.
_DAMAGE = (
    KeyError,
    ValueError,
    AssertionError,
    ApplyDeltaError,
    FileFormatException,
    ChecksumMismatch,
    struct.error,
    zlib.error,
)


def blob_id(data: bytes) -> ObjectID:
    return object_id(b"blob", data)


def branch_of(store: Path) -> str:
    """The end of the project folder's name, and a digest of the whole path: `work-app-92889888`."""
    name = store.parent.name if store.name == "memory" else store.name
    readable = re.sub("[^A-Za-z0-9]+", "-", name)[-40:].strip("-")
    digest = hashlib.sha256(os.fsencode(os.path.normcase(store))).hexdigest()[:8]
    return f"{readable or 'store'}-{digest}"


class History:
    def __init__(self, path: Path) -> None:
        self.path = fs.extended(path)
        self.objects = Objects(self.path)
        self._refs = DiskRefsContainer(os.fsencode(self.path))
        # One command asks for the files of the newest snapshot several times.
        self._files_of_tree = lru_cache(maxsize=2)(self._list_files)

    def close(self) -> None:
        self.objects.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns the many ways in which an object can be damaged into one message."""
        try:
            yield
        except _DAMAGE as error:
            raise RetainError(
                f"The history in {fs.plain(self.path)} is damaged ({error}). `git fsck` there says how. "
                "Move it aside to start anew; `retain memory restore --from ARCHIVE` reads its mirror."
            ) from None

    def branches(self) -> list[str]:
        # Not `keys`: it puts a `/` in the path, which in the long spelling of Windows finds nothing.
        names = self._refs.allkeys()
        return sorted(os.fsdecode(name.removeprefix(_HEADS)) for name in names if name.startswith(_HEADS))

    def head(self, branch: str) -> Snapshot | None:
        with self.reading():
            id = self._refs.read_ref(Ref(_HEADS + os.fsencode(branch)))
        return self.snapshot(ObjectID(id)) if id else None

    def snapshot(self, id: ObjectID) -> Snapshot:
        with self.reading():
            _, commit = self.objects.read(id)
            start = _COMMIT_START.match(commit)
            if not start:
                raise ValueError(f"the object {id.decode()} is not a commit")
            meta = _META.decode(commit.rpartition(_TRAILER)[2])
        formats.check_version(meta.version, self.path)
        parent = ObjectID(start[2]) if start[2] else None
        return Snapshot(id, parent, ObjectID(start[1]), meta)

    def walk(self, snapshot: Snapshot | None) -> Iterator[Snapshot]:
        """From a snapshot back to the first."""
        while snapshot:
            yield snapshot
            snapshot = self.before(snapshot)

    def before(self, snapshot: Snapshot) -> Snapshot | None:
        return self.snapshot(snapshot.parent) if snapshot.parent else None

    def files(self, snapshot: Snapshot | None) -> Files:
        """The store's files in a snapshot. The caller must not change the result."""
        return self._files_of_tree(snapshot.tree) if snapshot else {}

    def id_of(self, snapshot: Snapshot, name: str) -> ObjectID | None:
        """One file's id. In a walk of the whole history, this is many times quicker than `files`."""
        if "/" in name:
            return self.files(snapshot).get(name)
        with self.reading():
            _, tree = self.objects.read(snapshot.tree)
        # An entry of a tree is its mode, a space, its name, a NUL byte and its id.
        label = b"100644 " + os.fsencode(name) + b"\0"
        position = tree.find(label)
        if position < 0:
            return None
        start = position + len(label)
        return ObjectID(tree[start : start + _ID_LENGTH].hex().encode())

    def outside_ids(self, snapshot: Snapshot) -> Files:
        """The contents of the outside files, by names such as `0.before`."""
        folders = (id for name, _, id in self.entries(snapshot.tree) if name == OUTSIDE.encode())
        return {name: id for folder in folders for name, id in self._list_files(folder).items()}

    def blob(self, id: ObjectID | None) -> bytes:
        with self.reading():
            return self.objects.read(id)[1] if id else b""

    def entries(self, tree: ObjectID) -> list[tuple[bytes, int, ObjectID]]:
        """The name, mode and id of all that is directly in a tree."""
        with self.reading():
            _, data = self.objects.read(tree)
            return [(name, mode, ObjectID(id)) for name, mode, id in parse_tree(data, _ID_LENGTH)]

    def _list_files(self, tree: ObjectID) -> Files:
        files: Files = {}
        pending = [("", tree)]
        while pending:
            folder, folder_id = pending.pop()
            for name, mode, id in self.entries(folder_id):
                path = folder + os.fsdecode(name)
                if not stat.S_ISDIR(mode):
                    files[path] = id
                elif path != OUTSIDE:
                    pending.append((f"{path}/", id))
        return files

    def prepare(self, files: Files, contents: Iterable[bytes], parent: Snapshot | None, meta: Meta) -> Snapshot:
        """Write a snapshot, which counts only once a branch points to it. The caller holds the lock.

        `contents` are those of its files that the parent lacks.
        """
        new: list[ShaFile] = [Blob.from_string(data) for data in contents]
        commit = Commit()
        commit.tree = _build_tree(files, new)
        commit.parents = [parent.id] if parent else []
        commit.author = commit.committer = b"retain <retain@localhost>"
        commit.author_time = commit.commit_time = int(meta.at.timestamp())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = meta.reason.encode() + b"\n" + _TRAILER + msgspec.json.encode(meta) + b"\n"
        self.add([*new, commit])
        return Snapshot(commit.id, parent.id if parent else None, commit.tree, meta)

    def add(self, objects: Iterable[ShaFile]) -> None:
        if not (self.path / "config").exists():
            self._create()
        self.objects.add(objects)

    def point(self, branch: str, id: ObjectID) -> None:
        """Move a branch. This takes no lock file as git does, since a crash would leave that behind."""
        if not (self.path / "refs/heads").exists():  # `git gc` may have removed it
            fs.make_folders(self.path, "refs/heads")
        # With this, a bare `git log` shows the store that was written last.
        head_file, head = self.path / "HEAD", f"ref: refs/heads/{branch}\n".encode()
        if not head_file.exists() or head_file.read_bytes() != head:
            fs.write_atomic(head_file, head)
        # The branch moves last. After a kill before that, the next snapshot does all this again.
        fs.write_atomic(self.path / "refs/heads" / branch, id + b"\n", staging=self.path)

    def discard_temporary(self) -> None:
        """Clear what a writer that was killed has left. The caller holds the lock."""
        fs.discard_temporary(self.path, deep=False)

    def _create(self) -> None:
        self.path.mkdir(0o700, exist_ok=True)
        for name in ("objects/pack", "objects/info", "refs/heads"):
            for folder in fs.make_folders(self.path, name):
                fs.sync_folder(folder.parent)
        fs.sync_folder(self.path.parent)
        fs.write_atomic(self.path / "config", b"[core]\n\trepositoryformatversion = 0\n\tbare = true\n")


def _build_tree(files: Files, new: list[ShaFile]) -> ObjectID:
    """Adds the tree, and those of its folders, to `new`."""
    tree = Tree()
    folders: dict[str, Files] = defaultdict(dict)
    for name, id in files.items():
        folder, _, rest = name.partition("/")
        if rest:
            folders[folder][rest] = id
        else:
            tree.add(os.fsencode(name), stat.S_IFREG | 0o644, id)
    for folder, inside in folders.items():
        tree.add(os.fsencode(folder), stat.S_IFDIR, _build_tree(inside, new))
    new.append(tree)
    return tree.id
