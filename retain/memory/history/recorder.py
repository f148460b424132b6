"""Taking snapshots of stores."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from retain.memory.history import losses
from retain.memory.history.losses import Losses
from retain.memory.history.repository import History, branch_of
from retain.memory.history.snapshots import Files, Meta, Snapshot, as_utf8
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.memory.notes.store import Store
from retain.system import formats, own_folders, units


@contextmanager
def opened(claude_dir: Path, session: str | None = None) -> Iterator["Recorder"]:
    with closing(History(own_folders.history_dir())) as history:
        yield Recorder(history, claude_dir, session)


class Recorder(NamedTuple):
    history: History
    claude_dir: Path
    session: str | None  # of the hook that is running, if one is

    def head(self, store: Path) -> Snapshot | None:
        return self.history.head(branch_of(store))

    def losses(self, index: Index) -> Losses:
        """The losses of a store, as a snapshot would find them now."""
        head = self.head(index.store.path)
        if not head:
            return losses.NONE
        after = losses.ids(index.store, self.history.files(head))
        return losses.assess(self.history, head, index, after, units.now())

    def unrecorded(self, store: Store) -> set[str]:
        """The names of the files that differ from the newest snapshot."""
        before = self.history.files(self.head(store.path))
        after = losses.ids(store, before)
        return {name for name, _ in before.items() ^ after.items()}

    def caught_up(self, index: Index) -> Index:
        """A store that was read without the lock, made fit to be recorded. The caller holds the lock now.

        Another session may have taken a snapshot meanwhile. Its new notes would look like losses in our older reading,
        so each file that differs from that snapshot is read again.
        """
        store, differing = index.store, self.unrecorded(index.store)
        fresh = storage.read_again(store, differing)
        is_unchanged = all(fresh.files.get(name) == store.files.get(name) for name in differing)
        return index if is_unchanged else Index(fresh)

    def record(self, index: Index, reason: str, *, accept: bool = False) -> Snapshot | None:
        """Take a snapshot, unless nothing has changed. The caller holds the lock. `accept` forgets all losses."""
        store = index.store
        head = self.head(store.path)
        before = self.history.files(head)
        after = losses.ids(store, before)
        has_losses_to_accept = accept and head and (head.meta.gone or head.meta.dropped)
        if after == before and not has_losses_to_accept:
            return None
        meta = self.describe(None if accept else head, index, after, reason)
        snapshot = self.history.prepare(after, new_contents(store, before, after), head, meta)
        self.history.point(branch_of(store.path), snapshot.id)
        return snapshot

    def describe(
        self, head: Snapshot | None, index: Index, after: Files, reason: str, ours: Collection[str] = ()
    ) -> Meta:
        """The description of a snapshot that follows `head`. `ours` names the files that our own command changes."""
        now = units.now()
        lost = losses.assess(self.history, head, index, after, now, ours) if head else losses.NONE
        return Meta(
            version=formats.VERSION,
            at=now,
            store=as_utf8(index.store.path),
            claude_dir=as_utf8(self.claude_dir),
            reason=reason,
            session=self.session,
            gone={as_utf8(name): since for name, since in lost.gone.items()},
            alarm=lost.alarm,
            dropped=[as_utf8(name) for name in lost.dropped],
        )


def new_contents(store: Store, before: Files, after: Files) -> list[bytes]:
    """The contents that a snapshot of `after` has, and the one before it lacks."""
    held = set(before.values())
    return [store.files[name] for name, id in after.items() if id not in held]
