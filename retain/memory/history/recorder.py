"""Taking snapshots, and writing in a store between two of them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from retain.errors import RetainError, cause
from retain.memory.history import losses
from retain.memory.history.losses import Losses
from retain.memory.history.repository import History, Meta, Snapshot, branch_of
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.memory.notes.store import Edits, Store
from retain.system import formats, fs, locks, own_folders, units

_WAIT = 15  # seconds; a hook has 20


class StaleError(RetainError):
    """Another program wrote between our read and our write."""


class Change(NamedTuple):
    base: Store
    edits: Edits
    reason: str
    subjects: Sequence[str] = ()

    @property
    def after(self) -> Store:
        return self.base.edited(self.edits)

    @property
    def real(self) -> Edits:
        """The edits that change something."""
        return {name: data for name, data in self.edits.items() if data != self.base.files.get(name)}


@contextmanager
def opened(claude_dir: Path, session: str | None = None) -> Iterator["Recorder"]:
    history = History(own_folders.history_dir())
    with closing(history.objects):
        yield Recorder(history, claude_dir, session)


@contextmanager
def locked() -> Iterator[None]:
    with locks.hold(locks.own("history"), wait=_WAIT):
        yield


class Recorder(NamedTuple):
    history: History
    claude_dir: Path
    session: str | None

    def head(self, store: Path) -> Snapshot | None:
        return self.history.head(branch_of(store))

    def losses(self, store: Store) -> Losses:
        """As a snapshot would find them now."""
        head = self.head(store.path)
        before = self.history.files(head)
        after = losses.ids(store, before) if head else {}
        return losses.assess(self.history, head, before, after, store, units.now(), set()) if head else losses.NONE

    def is_current(self, store: Store) -> bool:
        before = self.history.files(self.head(store.path))
        return losses.ids(store, before) == before

    def record(self, store: Store, reason: str, change: Change | None = None, accept: bool = False) -> Snapshot | None:
        """None if nothing has changed. The caller holds the lock, and has read the store under it."""
        head, now = self.head(store.path), units.now()
        before = self.history.files(head)
        after = losses.ids(store, before)
        if after == before and not (accept and head and (head.meta.gone or head.meta.dropped)):
            return None
        lost = losses.NONE
        if head and not accept:
            lost = losses.assess(self.history, head, before, after, store, now, set(change.edits) if change else set())
        meta = Meta(
            version=formats.VERSION,
            at=now,
            store=_text(str(store.path)),
            claude_dir=_text(str(self.claude_dir)),
            reason=reason,
            session=self.session,
            subjects=list(map(_text, change.subjects)) if change else [],
            gone={_text(name): at for name, at in lost.gone.items()},
            alarm=lost.alarm,
            dropped=list(map(_text, lost.dropped)),
        )
        return self.history.commit(store, after, head, meta)

    def write(self, change: Change) -> Snapshot | None:
        """Snapshot, write, read back, snapshot. The caller holds the lock."""
        path, edits = change.base.path, change.real
        found = storage.read(path)
        fs.discard_temporary(path)  # from a write that was killed
        self.record(found, f"before {change.reason}")
        for name in edits:
            if name not in found.files and (taken := storage.spelling(path, name)) in found.files:
                raise RetainError(
                    f"On this volume {name} and {taken} are one name in {path}. Nothing was written. "
                    f"Rename {taken}, and try again."
                )
            if found.files.get(name) != change.base.files.get(name) or name in found.unread:
                raise StaleError(f"{path / name} changed meanwhile. Nothing was written. Run the command again.")
        done: list[str] = []
        try:
            # Whatever stops this midway, no pointer leads nowhere and no text has only left.
            for name in sorted(
                edits, key=lambda name: (edits[name] is None, name == found.index_name, name in found.files)
            ):
                _put(path, name, edits[name], found.files.get(name))
                done.append(name)
        except (OSError, fs.ChangedError) as error:
            self._put_back(found, change, done)
            if isinstance(error, fs.ChangedError | FileExistsError):
                raise StaleError(
                    f"{path / name} changed meanwhile. Nothing was written. Run the command again."
                ) from None
            raise RetainError(f"Cannot write {path / name}: {cause(error)}. The store is as it was.") from None
        result = storage.read(path)
        if any(result.files.get(storage.spelling(path, name)) != data for name, data in edits.items()):
            self._read_back_differs(found, result, change)
        return self.record(result, change.reason, change)

    def _put_back(self, found: Store, change: Change, done: list[str]) -> None:
        for name in reversed(done):
            with suppress(OSError, fs.ChangedError):  # the snapshot has it either way
                _put(found.path, name, found.files.get(name), change.edits[name])

    def _read_back_differs(self, found: Store, result: Store, change: Change) -> None:
        self.record(
            result,
            f"during {change.reason}",
            change._replace(edits={n: None for n, d in change.edits.items() if d is None}),
        )
        index = found.index_name
        lost = sorted((Index(found).indexed & Index(change.after).indexed) - Index(result).indexed)
        if lost and index in change.edits:
            fs.write_atomic(found.path / index, found.index)
            self._put_back(found, change, [name for name in change.real if name != index])
            self.record(storage.read(found.path), f"put back after {change.reason}", change)
            raise StaleError(f"On reading back, the index lacked {units.some(lost)}. The old index is back. Try again.")
        raise StaleError(f"Another program wrote in {found.path} just after us. `retain memory diff` shows what.")


def _put(store: Path, name: str, data: bytes | None, expected: bytes | None) -> None:
    target = fs.extended(store / name)
    if ".." in name.replace("\\", "/").split("/") or not fs.real(target.parent).is_relative_to(fs.real(store)):
        raise OSError("it lies outside the store")
    if os.name == "nt" and re.search(r'[\\:*?"<>|]', name):  # after a colon it would be a hidden stream of another file
        raise OSError("Windows does not allow that name")
    if data is None:
        if fs.read_bytes(target, storage.LARGEST_FILE) != expected:
            raise fs.ChangedError
        fs.unlink(target)
        for folder in reversed(fs.folders_of(name)):
            with suppress(OSError):
                os.rmdir(fs.extended(store / folder))
        return
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    fs.write_atomic(target, data, replace=expected is not None, expected=expected)


def _text(name: str) -> str:
    """JSON cannot hold a name that is not UTF-8."""
    return name.encode(errors="replace").decode()
