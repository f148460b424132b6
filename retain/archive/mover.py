"""One run, from its first manifest to its last."""

import os
import stat
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple

from msgspec.structs import replace

from retain.agents import reading
from retain.archive import blobs, flush, manifest, removal, run_size, volumes
from retain.archive.copier import Copier, SessionJob, SkipError
from retain.archive.manifest import Entry, Manifest, SessionRecord, State, freed_bytes
from retain.archive.names import StoredNames
from retain.archive.run_size import RunSize
from retain.archive.runs import Archive, Run
from retain.base import fs, room, units
from retain.base.errors import RetainError
from retain.sessions import dependencies
from retain.sessions.retention.decisions import WHY, Reason, ReasonsToStay
from retain.sessions.retention.plan import Skip, Work
from retain.sessions.session import Session
from retain.sessions.tree import Tree

WORKERS = 4
# Sessions are synced in batches. A batch is full once it reaches either figure.
_BATCH_BYTES = 32 * fs.MIB
_BATCH_FILES = 256
_BATCH_LOCKS = 32  # sessions, where each takes an open file for its lock; macOS allows a process 256


class Controls(NamedTuple):
    holds: Callable[[], ReasonsToStay]  # read afresh before anything is unlinked
    stop: threading.Event
    advance: Callable[[int], object]


class _Records:
    """What is written of a batch before it is copied. A full archive must still have room to say what is in it."""

    def __init__(self, run: Run) -> None:
        self._journal = run.journal
        self._lock = threading.Lock()
        self.room_for_manifest = fs.temporary_beside(run.journal.path)

    def set_aside(self, size: int) -> None:
        with self._lock, open(self.room_for_manifest, "ab", buffering=0, opener=fs.open_direct) as file:
            fs.write_all(file, os.urandom(size))

    def announce(self, jobs: list[SessionJob]) -> None:
        new = [job for job in jobs if not job.is_announced]
        intended = [entry for job in new for entry in job.intended]
        if intended:
            self.set_aside(run_size.ENTRY * len(intended))
            self._journal.add(manifest.INTENT, files=intended, sessions=_records(new))
        for job in new:
            job.is_announced = True


class _Mover(NamedTuple):
    copier: Copier
    records: _Records
    controls: Controls
    size: RunSize


def move(
    archive: Archive, opening: Manifest, tree: Tree, work: Work, controls: Controls, size: RunSize
) -> tuple[Run, Manifest]:
    """Returns the run and its closing manifest, for the caller to finish and save."""
    names = StoredNames(blobs.SUFFIX if opening.compress else "")
    jobs = [_job(session, names) for session in work.moves]
    run = archive.begin(replace(opening, folders=_folder_modes(tree, work.moves), skipped=work.skipped))
    records = _Records(run)
    try:
        records.set_aside(max(run_size.OPENING, os.stat(run.folder / manifest.NAME).st_size))
        whole_volume = flush.can_sync_volume(volumes.of(archive.root).kind)
        mover = _Mover(Copier(tree, run, whole_volume, controls.stop, controls.advance), records, controls, size)
        gone = {path for turn in _in_turns(jobs) for path in _move_all(turn, mover)}
    finally:
        fs.discard(records.room_for_manifest)
        fs.discard_temporary(run.folder, deep=any(job.skip for job in jobs))  # no later command looks in a closed run
    stored = [entry for job in jobs for entry in job.stored]
    files = [replace(entry, outcome="moved") if entry.path in gone else entry for entry in stored]
    skipped = work.skipped + [job.skip for job in jobs if job.skip]
    return run, replace(
        run.manifest,
        state=closing_state(skipped, controls.stop),
        finished=units.now(),
        sessions=_records([job for job in jobs if job.stored]),
        files=files,
        skipped=skipped,
        freed_bytes=freed_bytes(unlinked_bytes(work.moves, gone), files, opening.same_volume),
    )


def unlinked_bytes(sessions: list[Session], gone: set[str]) -> int:
    """A file that has another hard link frees nothing."""
    return sum(item.size for session in sessions for item in session.files if item.path in gone and item.links <= 1)


def closing_state(skipped: list[Skip], stop: threading.Event) -> State:
    if not skipped:
        return "complete"
    return "interrupted" if stop.is_set() else "partial"


def _in_turns(jobs: list[SessionJob]) -> Iterator[list[SessionJob]]:
    """Each turn is made when the one before has moved. It leaves out what is needed by a session that had to stay."""
    needs = dependencies.needs(job.session for job in jobs)
    order = dependencies.leaving_order([job.session for job in jobs]) if needs else {}
    turns: dict[int, list[SessionJob]] = defaultdict(list)
    for job in jobs:
        turns[order.get(job.session.key, 0)].append(job)
    needed: set[str] = set()
    for _, turn in sorted(turns.items()):
        for job in (job for job in turn if job.session.key in needed):
            job.skip = Skip(job.session.id, job.session.lead.path, f"now {WHY[Reason.NEEDED]}")
        yield [job for job in turn if not job.skip]
        needed |= dependencies.reached(
            (job.session.key for job in turn if job.skip and job.session.key not in needed), needs
        )


def _move_all(jobs: list[SessionJob], mover: _Mover) -> list[str]:
    run = mover.copier.run
    most_files = _BATCH_LOCKS if mover.copier.tree.agent.locks_sessions else _BATCH_FILES
    # The largest go first, so that the workers end together. On a full disk they also free the most.
    waiting = sorted(jobs, key=lambda job: job.session.size, reverse=True)
    gone = list(_make_room(waiting, mover, most_files)) if run.manifest.same_volume else []
    with ThreadPoolExecutor(WORKERS) as pool:
        batches = pool.map(lambda batch: _move_batch(batch, mover), _batches(waiting, most_files))
        gone += [path for paths in batches for path in paths]
    if run.manifest.same_volume:
        gone += _move_singly([job for job in jobs if job.lacked_room and not job.stored], mover)
    return gone


def _make_room(waiting: list[SessionJob], mover: _Mover, most_files: int) -> Iterator[str]:
    """While the disk has no room for all that waits, move a batch at a time. What has had its turn leaves `waiting`."""
    size = mover.size
    needs = {job.session.key: size.of_session(job.session) for job in waiting}
    # A tiny session takes more room in the archive than in place. Those come last, and must not use up the reserve.
    losses = {job.session.key: max(0, size.lost_by(job.session)) for job in waiting}
    while needs and (free := room.free_at(mover.copier.run.folder)) < sum(needs.values()) + size.borrowed:
        gaining = [job for job in waiting if not losses[job.session.key]]
        batch = next(_batches(_largest_that_fit(gaining or waiting, needs, free), most_files))
        spare = free - size.borrowed
        for job in batch:
            loss = losses[job.session.key]
            if loss and loss > spare:
                job.skip = Skip(
                    job.session.id, job.session.lead.path, "the disk is full, and its move would free nothing"
                )
            else:
                spare -= loss
            del needs[job.session.key]
        waiting[:] = [job for job in waiting if job.session.key in needs]
        yield from _move_batch([job for job in batch if not job.skip], mover)


def _largest_that_fit(largest_first: list[SessionJob], needs: dict[str, int], free: int) -> list[SessionJob]:
    """If none is expected to, the smallest gets a try."""
    fitting = []
    for job in largest_first:
        if needs[job.session.key] <= free:
            fitting.append(job)
            free -= needs[job.session.key]
    return fitting or largest_first[-1:]


def _move_singly(jobs: list[SessionJob], mover: _Mover) -> Iterator[str]:
    """A second try for those that did not compress as expected. Each makes room for the next."""
    for job in sorted(jobs, key=lambda job: job.session.size):
        job.skip, job.written, job.lacked_room = None, [], False
        yield from _move_batch([job], mover)


def _move_batch(jobs: list[SessionJob], mover: _Mover) -> list[str]:
    """The client is kept out of the sessions meanwhile, where it has a lock. Returns the paths that are gone."""
    if not jobs:
        return []
    tree = mover.copier.tree
    with ExitStack() as locks:
        for job in jobs if tree.agent.locks_sessions else []:
            with job.step(job.session.lead.path, "lock it"):
                try:
                    job.is_locked = locks.enter_context(tree.agent.lock(tree.root, job.session.key))
                except BlockingIOError:
                    raise SkipError(f"now {WHY[Reason.LIVE]}") from None
        return _store_and_unlink([job for job in jobs if not job.skip], mover)


def _store_and_unlink(jobs: list[SessionJob], mover: _Mover) -> list[str]:
    """Store the sessions, and then unlink those that nothing holds."""
    run, tree = mover.copier.run, mover.copier.tree
    try:
        mover.records.announce(jobs)
        mover.copier.store(jobs)
        stored = [job for job in jobs if job.stored]
        for job in stored:
            if job.record and job.session.has_transcript:
                with suppress(OSError):
                    title = reading.title_at(tree.agent, tree.at(job.session.lead.path), run.policy.message_types)
                    job.record = replace(job.record, title=title)
        if stored:
            entries = [entry for job in stored for entry in job.stored]
            run.journal.add(manifest.STORED, files=entries, sessions=_records(stored))
    except OSError as error:
        for job in jobs:
            job.fail(job.session.lead.path, "write to the archive", error)
    gone: list[str] = []
    holds = None
    for job in jobs:
        if job.skip:
            continue
        with job.step(job.session.lead.path, "check it"):
            try:
                # A client can open a session at any moment, unless it is locked. Else one look in a batch is enough.
                if (job.session.has_transcript and not job.is_locked) or not holds:
                    holds = mover.controls.holds()
            except RetainError as error:
                raise SkipError(str(error)) from None
            if reason := holds.reason(job.session):
                raise SkipError(f"now {WHY[reason]}")
            if job.session.id in holds.liveness.newly_forked:
                raise SkipError(f"now {WHY[Reason.NEEDED]}")
            gone += removal.remove(job, tree, run)
    if gone:
        with suppress(OSError):  # without this line, the next command looks at the sources
            run.journal.add(manifest.REMOVED, sync=False, names=gone)
    return gone


def _job(session: Session, names: StoredNames) -> SessionJob:
    entries = [
        Entry(item.path, item.size, item.mtime_ns, item.mode, item.rule, item.role, item.session, names.add(item.path))
        for item in session.files
    ]
    return SessionJob(session, entries, SessionRecord.of(session) if session.id else None)


def _records(jobs: list[SessionJob]) -> list[SessionRecord]:
    """The oldest first."""
    return sorted((job.record for job in jobs if job.record), key=lambda record: record.last_active)


def _batches(jobs: list[SessionJob], most_files: int) -> Iterator[list[SessionJob]]:
    batch: list[SessionJob] = []
    size = count = 0
    for job in jobs:
        batch.append(job)
        size, count = size + job.session.size, count + len(job.intended)
        if size >= _BATCH_BYTES or count >= most_files:
            yield batch
            batch, size, count = [], 0, 0
    if batch:
        yield batch


def _folder_modes(tree: Tree, sessions: list[Session]) -> dict[str, int]:
    modes: dict[str, int] = {}
    for folder in {item.path.rpartition("/")[0] for session in sessions for item in session.files}:
        while folder and folder not in modes:
            with suppress(OSError):
                modes[folder] = stat.S_IMODE(os.stat(tree.at(folder)).st_mode)
            folder = folder.rpartition("/")[0]
    return dict(sorted(modes.items()))
