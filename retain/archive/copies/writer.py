"""Bringing one copy up to date with its sources, and removing what a run has taken over."""

import hashlib
import os
import stat
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from io import FileIO
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from retain.agents import reading
from retain.archive import blobs, flush
from retain.archive.copies import commit
from retain.archive.copies.stored import RECORD, Copies, Copy, CopyRecord
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.names import StoredNames
from retain.archive.runs import Run
from retain.base import formats, fs, purged_keys, shared_flushes, units
from retain.base.errors import DamagedFileError, RetainError, cause
from retain.base.purged_keys import PurgedKey
from retain.sessions.retention.copying import SourceFile, ToCopy
from retain.sessions.retention.plan import Skip
from retain.sessions.tree import Tree

DAMAGED_RECORD = "record.damaged.json"


class _SourceChangedError(OSError):
    """The file was rewritten between two reads. It is no fault, and the next copy takes it as it is then."""


class _StoppedError(Exception):
    pass


class _Step(NamedTuple):
    """What is to be written of one file."""

    entry: Entry
    start: int  # 0 for a new stored file, else the size of what is there
    damaged: Entry | None = None  # a damaged copy of its first bytes, which it makes needless

    @property
    def new_bytes(self) -> int:
        return self.entry.size - self.start


@dataclass
class Updated:
    """What became of one copy."""

    wanted: ToCopy
    copy: Copy | None = None
    files: int = 0  # those that got new bytes
    bytes: int = 0  # before compression
    stored_bytes: int = 0
    seal_before: str | None = None  # of its record as it was found; empty for a new one
    skipped: list[Skip] = field(default_factory=list)


def is_current(copy: Copy | None, file: SourceFile, newest: dict[str, Entry]) -> bool:
    """Whether the copy has the file as the scan saw it. `newest` is the copy's own."""
    entry = newest.get(file.path)
    if not copy or not entry or (entry.size, entry.mtime_ns) != (file.size, file.mtime_ns):
        return False
    return copy.holds_copy_of(entry)


@dataclass
class CopyWriter:
    copies: Copies
    tree: Tree
    compress: bool  # for new copies; one that is there stays as it began
    stop: threading.Event
    advance: Callable[[int], object]
    require_room: Callable[[int], None]  # raises OSError if so many more bytes must not be written
    _purged: list[PurgedKey] = field(default_factory=purged_keys.known)

    def update(self, wanted: ToCopy) -> Updated:
        """Any fault is in the result, and costs no other copy its turn."""
        result, folder = Updated(wanted), self.copies.folder_for(wanted.key)
        faults: dict[str, OSError] = {}
        try:
            self._check_stop()
            with self.copies.locked(folder.name):
                faults = self._attempt(folder, wanted.files, result, distrust=wanted.is_damaged)
                # The source may have been rewritten just then, or the earlier bytes of the copy may be damaged.
                again = [file for file in wanted.files if _is_worth_another_try(faults.get(file.path))]
                if again:
                    faults = {path: error for path, error in faults.items() if not _is_worth_another_try(error)}
                    faults |= self._attempt(folder, again, result, distrust=True)
        except _StoppedError:
            result.skipped.append(Skip(wanted.session_id, wanted.lead.path, "the run was stopped"))
        except (OSError, RetainError) as error:
            result.skipped.append(Skip(wanted.session_id, wanted.lead.path, f"could not copy it: {cause(error)}", True))
        for path, fault in faults.items():
            if not isinstance(fault, _SourceChangedError):
                result.skipped.append(Skip(wanted.session_id, path, f"could not copy it: {cause(fault)}", error=True))
        return result

    def _attempt(self, folder: Path, files: list[SourceFile], result: Updated, *, distrust: bool) -> dict[str, OSError]:
        """Returns the fault of each path that failed. With `distrust`, what is stored is read before it is built on."""
        copy, faults = self._open(folder, result.wanted.key), {}
        if result.seal_before is None:
            result.seal_before = copy.record.seal
        newest, steps = copy.newest, []
        taken = {entry.stored.lower() for entry in copy.record.files}
        for file in files:
            try:
                if distrust or not is_current(copy, file, newest):
                    steps.append(self._step(copy, file, newest.get(file.path), taken, distrust))
            except FileNotFoundError:
                continue  # the client has deleted it, or a run has moved it
            except OSError as error:
                faults[file.path] = error
        if steps:
            self.require_room(sum(step.new_bytes for step in steps))
            stored_before = sum(entry.stored_size for entry in copy.record.files)
            faults |= self._carry_out(copy, steps, result)
            result.stored_bytes += sum(entry.stored_size for entry in copy.record.files) - stored_before
        result.copy = copy if copy.record.files else None
        self._check_stop()
        return faults

    def _open(self, folder: Path, key: str) -> Copy:
        """A damaged record is set aside, with its files left where they are, so that copying goes on."""
        try:
            copy = commit.open_repaired(self.copies, folder)
            if copy and not copy.intact:
                raise DamagedFileError
        except DamagedFileError:
            aside = (folder / f"{number}.{DAMAGED_RECORD}" for number in count(1))
            fs.rename(folder / RECORD, next(path for path in aside if not fs.exists(path)))
            copy = None
        new = CopyRecord(version=formats.VERSION, key=key, updated=units.now(), compress=self.compress)
        return copy or Copy(self.copies, folder, new)

    def _step(self, copy: Copy, file: SourceFile, last: Entry | None, taken: set[str], distrust: bool) -> _Step:
        """Read the source once, to see whether it has only grown. What it gains after this waits for the next copy."""
        with fs.open_regular(self.tree.at(file.path), follow=False) as source:
            status = os.fstat(source.fileno())
            lengths = {status.st_size, last.size if last else 0}
            digests = blobs.digests_of_starts(self._read(source, status.st_size), lengths)
        entry = Entry(
            path=file.path,
            size=status.st_size,
            mtime_ns=status.st_mtime_ns,
            mode=stat.S_IMODE(status.st_mode),
            rule=file.rule,
            role=file.role,
            session=file.session,
            stored="",
            sha256=digests[status.st_size],
        )
        has_only_grown = last is not None and digests.get(last.size) == last.sha256
        if last and has_only_grown and _is_sound(copy, last, distrust):
            return _Step(replace(entry, stored=last.stored), start=last.size)
        stored = _free_name(copy, file.path, last, taken)
        return _Step(replace(entry, stored=stored), start=0, damaged=last if has_only_grown else None)

    def _carry_out(self, copy: Copy, steps: list[_Step], result: Updated) -> dict[str, OSError]:
        if not os.path.lexists(copy.folder):
            copy.folder.mkdir(fs.FOLDER_MODE)
            fs.sync_folder(copy.folder.parent, more_to_come=True)
        known = {entry.stored for entry in copy.record.files}
        session = self._describe(result.wanted) or copy.record.session
        coming = [step.entry for step in steps]
        copy.save(replace(copy.record, updated=units.now(), session=session, coming=coming, moved=False))
        faults: dict[str, OSError] = {}
        for step in steps:
            try:
                self._write(copy, step, is_new=step.entry.stored not in known)
            except _StoppedError:
                faults[step.entry.path] = _SourceChangedError()
            except OSError as error:
                faults[step.entry.path] = error
        faults |= commit.commit(copy, unwritten=faults.keys())

        done = [step for step in steps if step.entry.path not in faults]
        result.files += sum(1 for step in done if step.new_bytes or step.entry.stored not in known)
        result.bytes += sum(step.new_bytes for step in done)
        if needless := [step.damaged for step in done if step.damaged]:
            remove_files(copy, needless)
        return faults

    def _describe(self, wanted: ToCopy) -> SessionRecord | None:
        session = wanted.session
        if not session or not session.id:
            return None
        title, message_types = None, self.copies.origin.policy.message_types
        if session.has_transcript:
            with suppress(OSError):
                title = reading.title_at(self.tree.agent, self.tree.at(session.lead.path), message_types)
        return replace(SessionRecord.of(session), size=wanted.size, title=title, kept=wanted.kept)

    def _write(self, copy: Copy, step: _Step, *, is_new: bool) -> None:
        if not is_new and not step.new_bytes:
            return  # only its time has changed
        target = copy.stored(step.entry)
        try:
            source = fs.open_regular(self.tree.at(step.entry.path), follow=False)
        except FileNotFoundError:
            raise _SourceChangedError from None
        with source:
            if is_new:
                fs.make_folders(copy.folder, step.entry.stored.rpartition("/")[0])
            with fs.create(target) if is_new else open(target, "ab", buffering=0, opener=fs.open_direct) as stored:
                data = purged_keys.watched(self._new_part(source, step), self._purged, step.entry.session)
                if copy.record.compress:
                    data = blobs.compressed(data, step.new_bytes, far=self.tree.agent.repeats_itself)
                for chunk in data:
                    fs.write_all(stored, chunk)

    def _new_part(self, source: FileIO, step: _Step) -> Iterator[bytes]:
        """The bytes to add. All before them is hashed again, since the source may have been rewritten just now."""
        digest = hashlib.sha256()
        for chunk in self._read(source, step.start):
            digest.update(chunk)
        for chunk in self._read(source, step.new_bytes):
            digest.update(chunk)
            self.advance(len(chunk))
            yield chunk
        if digest.hexdigest() != step.entry.sha256:
            raise _SourceChangedError

    def _read(self, source: FileIO, size: int) -> Iterator[bytes]:
        while size:
            self._check_stop()
            chunk = source.read(min(size, blobs.CHUNK))
            if not chunk:
                raise _SourceChangedError
            size -= len(chunk)
            yield chunk

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise _StoppedError


def remove_files(copy: Copy, entries: list[Entry], *, moved: bool = False) -> None:
    """Remove these files from a copy. The caller holds its lock, and has read their bytes back from another place."""
    leaving = {entry.stored for entry in entries}
    staying = [entry for entry in copy.record.files if entry.stored not in leaving]
    copy.save(replace(copy.record, files=staying, leaving=sorted(leaving), moved=moved))
    commit.commit(copy)


def _is_worth_another_try(error: OSError | None) -> bool:
    return isinstance(error, _SourceChangedError | blobs.DamagedError)


def _is_sound(copy: Copy, entry: Entry, read_it: bool) -> bool:
    """Whether bytes can be appended to this stored file. A disk that fails is raised, and is not taken for damage."""
    try:
        if copy.stored(entry).stat().st_size != entry.stored_size:
            return False
        if read_it:
            blobs.sha256_of(copy.read(entry))
    except (FileNotFoundError, blobs.DamagedError):
        return False
    return True


def _free_name(copy: Copy, path: str, last: Entry | None, taken: set[str]) -> str:
    """`1/PATH` for a file's first version, `2/PATH` for its second, and so on. It is added to `taken`."""
    name = StoredNames(blobs.SUFFIX if copy.record.compress else "").add(path)
    first = int(last.stored.partition("/")[0]) + 1 if last else 1
    candidates = (f"{number}/{name}" for number in count(first))
    stored = next(each for each in candidates if each.lower() not in taken and not fs.exists(copy.folder / each))
    taken.add(stored.lower())
    return stored


# Letting a copy go once a run holds its bytes, so that a session which has moved is stored once.


def remove_moved_copies(copies: Copies, run: Run, tree: Tree) -> int:
    """Returns the bytes that this freed in the archive. After any fault, a copy simply stays."""
    if run.manifest.state == "running" or not run.manifest.intact or not os.path.isdir(copies.folder):
        return 0
    moved: dict[str, list[Entry]] = defaultdict(list)
    for entry in run.manifest.moved:
        moved[entry.key].append(entry)

    def remove(key: str) -> int:
        folder = copies.folder_for(key)
        with suppress(OSError, RetainError), copies.locked(folder.name):
            copy = commit.open_repaired(copies, folder)
            # A file that is back in place needs its copy again.
            gone = [entry for entry in moved[key] if not os.path.lexists(tree.at(entry.path))]
            if copy and copy.intact and gone and not _was_copied_since(copy, run):
                covered = [version for entry in gone for version in _covered(copy, run, entry)]
                if covered or not copy.record.moved:
                    remove_files(copy, covered, moved=True)
                return sum(entry.stored_size for entry in covered)
        return 0

    def size_of(key: str) -> int:
        return sum(entry.size for entry in moved[key])

    copied = [key for key in moved if os.path.lexists(copies.folder_for(key))]
    return sum(shared_flushes.each(remove, copied, size_of=size_of, lock_of=copies.lock_of))


def _was_copied_since(copy: Copy, run: Run) -> bool:
    """Then the session has come back after the run, and its copy is no leftover, wherever its files are now."""
    return copy.record.updated > run.manifest.started


def _covered(copy: Copy, run: Run, moved: Entry) -> list[Entry]:
    """The copy's versions of a file with which the run's file begins. That is read back from the disk first."""
    versions = [entry for entry in copy.record.files if entry.path == moved.path and entry.size <= moved.size]
    if not versions:
        return []
    with fs.open_regular(run.stored(moved), follow=False) as file:
        flush.drop_from_cache(file)
    digests = blobs.digests_of_starts(run.read(moved), {entry.size for entry in versions})
    return [entry for entry in versions if digests[entry.size] == entry.sha256]
