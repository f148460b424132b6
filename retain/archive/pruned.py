"""The records of what was pruned, in `pruned/`. By them no machine takes it for lost, or sends it to the replica."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from retain.archive import expected, layout
from retain.archive.copies.stored import Copy
from retain.archive.run_or_copy import RunOrCopy
from retain.archive.runs import Archive
from retain.base import formats, fs, locks, machine, units
from retain.base.errors import RetainError
from retain.base.state import Instant


class Pruned(msgspec.Struct, frozen=True):
    version: int
    part: str  # as `runs/ID`
    made: Instant  # when it was last written to, by its own machine's clock
    keys: list[str]
    machine: str  # that pruned it
    at: Instant


class Prunings:
    def __init__(self, archive: Archive) -> None:
        self.files: list[str] = []  # their paths in the archive
        self.own: dict[str, str] = {}  # of those, the ones of this machine, each with its part
        self.revoked: list[str] = []
        self._parts: dict[str, datetime] = {}
        self._in_runs: dict[str, datetime] = {}
        for path in sorted(fs.extended(archive.root / layout.PRUNED).glob("[!.]*.json")):
            with suppress(RetainError, KeyError):  # what it stood for is then named as lost
                self._add(archive, path, formats.read_json(path, Pruned, advice=""))

    def _add(self, archive: Archive, path: Path, record: Pruned) -> None:
        is_a_run = expected.kind_of(record.part) == layout.RUNS
        # The prune was cut short, or the user has taken the run out of the trash.
        if is_a_run and record.machine == machine.machine_id() and expected.stamp_of(archive.root, record.part):
            self.revoked.append(f"{layout.PRUNED}/{path.name}")
            return
        self.files.append(f"{layout.PRUNED}/{path.name}")
        if record.machine == machine.machine_id():
            self.own[self.files[-1]] = record.part
        self._parts[record.part] = max(record.made, self._parts.get(record.part, record.made))
        for key in record.keys if is_a_run else []:
            self._in_runs[key] = max(record.made, self._in_runs.get(key, record.made))

    def has_run(self, name: str) -> bool:
        return expected.kind_of(name) == layout.RUNS and name in self._parts

    def has_copy(self, name: str, key: str, made: datetime) -> bool:
        """Also if a run took its place, and was pruned. A later copy of that session is another matter."""
        return any(last and made <= last for last in (self._parts.get(name), self._in_runs.get(key)))


def discard_revoked(archive: Archive) -> None:
    """A run that is back is expected again. While a prune may be at work, this is left for another time."""
    if fs.exists(archive.root / layout.PRUNED) and Prunings(archive).revoked:
        with suppress(OSError, RetainError), locks.hold(locks.in_data_folder("run")):
            for name in Prunings(archive).revoked:
                fs.discard(fs.extended(archive.root / name))


def name_of(holder: RunOrCopy) -> str:
    top = holder.id if isinstance(holder, Copy) else layout.RUNS
    return f"{top}/{holder.folder.name}"


def record(archive: Archive, holder: RunOrCopy) -> Path:
    """Before it goes, so that a kill cannot make it look lost. Returns the record, to discard if it stays after all."""
    fs.make_synced_folders(fs.extended(archive.root), layout.PRUNED)
    name, keys = name_of(holder), sorted({entry.key for entry in holder.entries})
    path = fs.extended(archive.root / layout.PRUNED / f"{formats.digest([name, holder.made])[:16]}.json")
    formats.write_json(path, Pruned(formats.VERSION, name, holder.made, keys, machine.machine_id(), units.now()))
    return path
