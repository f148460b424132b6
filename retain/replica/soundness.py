"""Whether a file of the archive may replace the replica's. Damage or a loss here must never spread there."""

import hashlib
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import msgspec

from retain.archive import layout, verify
from retain.archive.copies.stored import opened_at
from retain.archive.runs import Archive, Run
from retain.base import formats, fs
from retain.base.errors import RetainError, cause
from retain.replica import files
from retain.replica.ledger import Ledger, Sent

_END = 64 * fs.KIB  # of a copy or a journal, by which a longer one is known to go on from it


class _Versioned(msgspec.Struct):
    version: int


class Judge:
    def __init__(self, archive: Archive, ledger: Ledger) -> None:
        self._archive, self._top = archive, fs.extended(archive.root)
        self._earlier: dict[str, dict[str, Sent]] = {}  # as they were before this push, by their units
        for name, sent in ledger.files.items():
            self._earlier.setdefault(files.unit_of(name), {})[name] = sent
        self.fault_in = cache(self._fault_in)
        self.goes_on = cache(self._goes_on)

    def mark(self, path: str, size: int) -> str:
        with suppress(OSError):
            if path.startswith(f"{files.HISTORY}/") and "/refs/" in path:
                return fs.read_bytes(self._top / path, fs.KIB).decode(errors="replace").strip()
            is_copied = path.startswith(f"{layout.COPIES}/") and not files.is_a_record(path)
            if is_copied or path == f"{files.unit_of(path)}/{layout.JOURNAL}":
                with fs.open_regular(self._top / path) as file:
                    file.seek(max(0, size - _END))
                    return hashlib.sha256(file.read(min(size, _END))).hexdigest()[:16]
        return ""

    def _fault_in(self, unit: str) -> str | None:
        """Why a run, a copy, a mirror or a lone file is not whole."""
        top, place = unit.partition("/")[0], self._top / unit
        try:
            if not place.is_dir():
                msgspec.json.decode(fs.read_bytes(place, formats.LARGEST_JSON), type=_Versioned)
                return None
            if top == files.HISTORY:
                return self._fault_in_mirror(place)
            if top == layout.RUNS:
                faults = verify.damaged_or_missing([Run.open(place / layout.MANIFEST)], [])
            elif copy := opened_at(self._archive.root, place):
                faults = verify.damaged_or_missing([], [copy])
            else:
                return "it has no record"
        except (OSError, RetainError, msgspec.DecodeError) as error:
            return cause(error)
        return f"{Path(faults[0].path).name} is {faults[0].kind}" if faults else None

    def _fault_in_mirror(self, place: Path) -> str | None:
        from retain.memory.history import upkeep  # late, since dulwich is slow to load

        for name, start in (("HEAD", b"ref: refs/heads/"), ("config", b"[core]")):
            if not fs.read_bytes(place / name, fs.MIB).startswith(start):
                return f"{name} is damaged"
        return next(iter(upkeep.faults_in(place, deep=True)), None)

    def _goes_on(self, unit: str) -> bool:
        """Whether it still has all that was sent of it. One that was lost and begun anew is whole, and has not."""
        earlier = self._earlier.get(unit, {})
        if unit.startswith(f"{files.HISTORY}/"):
            return self._has_snapshots(unit, [sent.mark for sent in earlier.values() if sent.mark])
        is_a_run = unit.startswith(f"{layout.RUNS}/")
        if is_a_run and Run.open(self._top / unit / layout.MANIFEST).manifest.forgotten:
            return True  # its journal was rewritten, and the old one must not be kept
        return all(self.mark(name, sent.size) == sent.mark for name, sent in earlier.items())

    def _has_snapshots(self, unit: str, ids: list[str]) -> bool:
        from retain.memory.history.repository import History

        with closing(History(self._archive.root / unit)) as mirrored:
            return {id.encode() for id in ids} <= mirrored.objects.every_id()
