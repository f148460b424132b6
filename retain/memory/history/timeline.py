"""Reading a store's history: what changed, when, and what a file was before."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from retain.agents.claude.paths import INDEX
from retain.errors import RetainError, UsageError
from retain.memory.history import losses
from retain.memory.history.repository import Files, History, Snapshot
from retain.memory.index.parsed import Index
from retain.memory.notes.resolve import loose
from retain.memory.notes.store import RETIRED, Store
from retain.system import units


class Version(NamedTuple):
    snapshot: Snapshot | None  # None for the store as it is now
    files: Files


class Step:
    """The change from one version to the next."""

    def __init__(self, timeline: "Timeline", old: Version, new: Version) -> None:
        self._timeline, self.old, self.new = timeline, old, new
        self.added = sorted(new.files.keys() - old.files.keys())
        self.removed = sorted(old.files.keys() - new.files.keys())
        self.changed = sorted(name for name, id in new.files.items() if old.files.get(name, id) != id)

    @cached_property
    def pointers(self) -> tuple[list[str], list[str]]:
        """Gained, and lost."""
        if self.old.files.get(INDEX) == self.new.files.get(INDEX):
            return [], []
        names = {**self.old.files, **self.new.files}
        old, new = (self._timeline.listing(version, names).indexed for version in (self.old, self.new))
        return sorted(new - old), sorted(old - new)


class Timeline:
    def __init__(self, history: History, head: Snapshot | None, store: Store) -> None:
        self.history, self.head, self.store = history, head, store
        self.now = Version(None, losses.ids(store, history.files(head)))

    def recorded(self) -> Iterator[Version]:
        """Newest first."""
        return (Version(snapshot, self.history.files(snapshot)) for snapshot in self.history.walk(self.head))

    def steps(self) -> Iterator[Step]:
        """Newest first, from the changes that no snapshot has yet, if there are any."""
        for new, old in pairwise(chain([self.now], self.recorded(), [Version(None, {})])):
            if new.snapshot or new.files != old.files:
                yield Step(self, old, new)

    def data(self, version: Version, name: str) -> bytes:
        return self.store.files.get(name, b"") if version is self.now else self.history.blob(version.files.get(name))

    def listing(self, version: Version, names: Iterable[str] = ()) -> Index:
        """A version's index. Only the notes' names are read, and not their text."""
        files = dict.fromkeys([*names, *version.files], b"")
        return Index(Store(self.store.path, {**files, INDEX: self.data(version, INDEX)}))

    def indexes(self) -> Iterator[Index]:
        """Each earlier index, newest first."""
        seen = {self.now.files.get(INDEX), None}
        for version in self.recorded():
            if version.files.get(INDEX) not in seen:
                seen.add(version.files[INDEX])
                yield self.listing(version, self.store.files)

    def was_deleted(self, name: str) -> bool:
        """Whether this was once a note's whole name, and its text is not here under another."""
        key = loose(name.rpartition("/")[2])
        ids = (id for version in self.recorded() for path, id in version.files.items() if loose(path) == key)
        return next(ids, None) not in (None, *self.now.files.values())

    def at(self, text: str) -> Version:
        """From the start of a snapshot's id, a date, or an age."""
        if re.fullmatch(r"[0-9a-f]{4,40}", text):
            for snapshot in self.history.walk(self.head):
                if snapshot.id.decode().startswith(text):
                    return Version(snapshot, self.history.files(snapshot))
        moment = _moment(text)
        for snapshot in self.history.walk(self.head):
            if snapshot.meta.at.replace(microsecond=snapshot.meta.at.microsecond * bool(moment.microsecond)) <= moment:
                return Version(snapshot, self.history.files(snapshot))
        raise RetainError(
            f"This store has no snapshot from {units.iso(moment)} or before. `retain memory log` lists them."
        )

    def name(self, text: str) -> str:
        """A file of now or of any time, from its name, stem or path."""
        for version in chain([self.now], self.recorded()):
            names = Index(Store(self.store.path, dict.fromkeys(version.files, b""))).names
            path = names.inside(text) or text
            if found := names.file(path) or names.stem(path):
                return found if RETIRED in text else found.removeprefix(RETIRED)
        raise RetainError(
            f"{self.store.path} has no '{text}', and no snapshot of it has. `retain memory log` lists them."
        )


def _moment(text: str) -> datetime:
    for parse in (units.parse_date, lambda age: units.now() - units.parse_age(age.removesuffix("ago"))):
        try:
            return parse(text)
        except UsageError:
            continue
    raise RetainError(
        f"'{text}' is not a snapshot of this store, a date or an age. `retain memory log` lists the snapshots."
    )
