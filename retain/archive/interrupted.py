"""Setting right a run that was killed. The caller holds the locks, so no such run is still going."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from retain.archive import blobs, manifest, names, removal, reserve, restore
from retain.archive.manifest import Entry
from retain.archive.runs import Archive, Run, is_stillborn
from retain.base import fs, room, units
from retain.base.errors import RetainError, cause
from retain.sessions.policy import BYPRODUCT, LOG, TRANSCRIPT
from retain.sessions.scan import Classifier
from retain.sessions.tree import Tree


def repair_interrupted(archive: Archive, tree: Tree) -> list[str]:
    """Repair this machine's unfinished runs of this folder. Returns a line about each."""
    said = []
    fs.discard_temporary(fs.extended(archive.root), deep=False)
    for folder in names.possibly_from_here(archive.run_folders()):
        try:
            if is_stillborn(folder):
                fs.discard_temporary(folder)
                folder.rmdir()
            elif _is_unfinished(folder):
                said += _repair_if_ours(Run.open(folder / manifest.NAME), tree)
        except RetainError as error:
            said.append(str(error))
        except OSError as error:
            said.append(f"Run {folder.name} was cut short, and cannot be closed yet: {cause(error)}. Undo still works.")
    return said


def _is_unfinished(folder: Path) -> bool:
    with suppress(OSError):  # `archive verify` reports a manifest that cannot be read
        return manifest.says_running(folder / manifest.NAME)
    return False


def _repair_if_ours(run: Run, tree: Tree) -> list[str]:
    if not run.is_from(tree.root) or not run.manifest.intact:
        return []
    _repair(run, tree)
    moved = units.count(len(run.manifest.moved), "file")
    said = [f"Run {run.id} was cut short. Its manifest now lists the {moved} that it moved."]
    strays = _count_unlisted(run)
    if strays:
        said.append(
            f"The journal of run {run.id} is damaged, so its manifest does not list "
            f"{units.count(strays, 'file')} in {fs.plain(run.files)}. `cp` or `zstd -d` reads them."
        )
    return said


def _repair(run: Run, tree: Tree) -> None:
    """Make each half-unlinked session whole, and close the manifest."""
    fs.discard_temporary(run.folder)
    records = list(run.journal.records())
    intents = [record for record in records if record.step == manifest.INTENT]
    removed = {path for record in records if record.step == manifest.REMOVED for path in record.names}
    kept = {session.id for record in records for session in record.sessions if session.kept}
    intended = [entry for record in intents for entry in record.files]
    if run.manifest.same_volume and room.free_at(run.folder) < reserve.LEAST:
        _give_back_room(run, tree, intended)
    files = _copies(run, intended)
    for folder in {entry.path.rpartition("/")[0] for entry in files}:
        if tree.is_direct(folder):  # an earlier attempt may have been killed as it put a file back
            fs.discard_temporary(Path(tree.at(folder)), deep=False)
    moved = _finish_sessions(run, tree, [entry for entry in files if entry.key not in kept], removed)
    files = [replace(entry, outcome="moved" if entry.path in moved else "copied") for entry in files]
    # What was recorded with the copies is newer than the intent: it has the titles.
    sessions = {session.id: session for record in intents for session in record.sessions}
    sessions |= {session.id: session for session in run.manifest.sessions}
    stored_keys = {entry.key for entry in files}
    unlinked_bytes = sum(entry.size for entry in files if entry.path in moved)
    run.save(
        replace(
            run.manifest,
            state="interrupted",
            finished=units.now(),
            files=files,
            sessions=[session for key, session in sessions.items() if key in stored_keys],
            freed_bytes=manifest.freed_bytes(unlinked_bytes, files, run.manifest.same_volume),
        )
    )


def _give_back_room(run: Run, tree: Tree, intended: list[Entry]) -> None:
    """The run may have spent the reserve on copies that no record lists yet. Those of unchanged files can go."""
    listed = {entry.path for entry in run.manifest.files}
    for entry in intended:
        with suppress(OSError):
            if entry.path not in listed and names.is_relative(entry.path):
                status = os.lstat(tree.at(entry.path))
                if (status.st_size, status.st_mtime_ns) == (entry.size, entry.mtime_ns):
                    fs.unlink(run.stored(entry))


def _finish_sessions(run: Run, tree: Tree, files: list[Entry], removed: set[str]) -> set[str]:
    """Put back each session that was unlinked in part. Returns the paths that are only in the archive."""
    sessions: dict[str, list[Entry]] = defaultdict(list)
    for entry in files:
        sessions[entry.key].append(entry)
    moved = set()
    for key, entries in sessions.items():
        gone = [entry for entry in entries if entry.path in removed or _is_gone(entry, tree)]
        moves_as_one = entries[-1].role in (TRANSCRIPT, LOG)
        if moves_as_one and len(gone) < len(entries):
            moved.update(restore.roll_back(run, gone, tree))
        else:
            moved.update(entry.path for entry in gone)
            removal.remove_empty_folders(tree, key, [entry.path for entry in gone])
    return moved


def _copies(run: Run, intended: list[Entry]) -> list[Entry]:
    """All that the run stored. The journal has no seal, so its paths are classified again."""
    classifier = Classifier(run.manifest.policy)

    def is_byproduct(entry: Entry) -> bool:
        return names.is_relative(entry.path) and classifier.classify(entry.path).verdict == BYPRODUCT

    stored = list(filter(is_byproduct, run.manifest.files))
    listed = {entry.path for entry in stored}
    unlisted = [entry for entry in intended if entry.path not in listed and is_byproduct(entry)]
    adopted = [_adopted(run, entry) for entry in unlisted]
    return stored + [entry for entry in adopted if entry]


def _is_gone(entry: Entry, tree: Tree) -> bool:
    """A transcript only grows, so one that does not begin with the stored bytes was made anew since the unlink."""
    path = tree.at(entry.path)
    with suppress(OSError):
        status = os.lstat(path)
        if entry.role == TRANSCRIPT and (status.st_size, status.st_mtime_ns) != (entry.size, entry.mtime_ns):
            with fs.open_regular(path, follow=False) as file:
                start = (file.read(min(blobs.CHUNK, entry.size - at)) for at in range(0, entry.size, blobs.CHUNK))
                return status.st_size < entry.size or blobs.sha256_of(start) != entry.sha256
    return not os.path.lexists(path)


def _count_unlisted(run: Run) -> int:
    listed = {run.files / entry.stored for entry in run.manifest.files}
    return sum(Path(top, name) not in listed for top, files in fs.walk(run.files) for name in files)


def _adopted(run: Run, entry: Entry) -> Entry | None:
    """A copy that got its name, and so was verified, but whose line in the journal is missing or damaged."""
    try:
        sha256 = blobs.sha256_of(run.read(entry, check=False))
        return replace(entry, sha256=sha256, stored_size=run.stored(entry).stat().st_size)
    except OSError:
        return None
