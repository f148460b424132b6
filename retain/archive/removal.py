"""The second half of the verified move: unlinking a session whose copies are safe."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from io import FileIO
from itertools import chain
from pathlib import Path

from retain.archive import blobs, restore
from retain.archive.copier import CHANGED, SessionJob, SkipError
from retain.archive.manifest import Entry
from retain.archive.runs import Run
from retain.base import fs, units
from retain.sessions.policy import LOG, TRANSCRIPT
from retain.sessions.scan import Byproduct
from retain.sessions.tree import Tree

_MOST_HELD = 16  # open files for each worker; macOS allows a process 256


def remove(job: SessionJob, tree: Tree, run: Run) -> list[str]:
    """Unlink all of a session, or put back what went. Returns the paths that are gone."""
    _last_checks(job, tree, run)
    gone = _unlink_all(job, tree, run)
    if job.skip:
        return restore.roll_back(run, [entry for entry in job.stored if entry.path in gone], tree)
    remove_empty_folders(tree, job.session.id, gone)
    return gone


def _last_checks(job: SessionJob, tree: Tree, run: Run) -> None:
    """Sets the job's `skip` if anything has changed since its files were copied."""
    folders = {item.path.rpartition("/")[0] for item in job.session.files}
    with job.step(job.session.lead.path, "check it"):
        if not all(map(tree.is_direct, folders)):
            raise SkipError("one of its folders is now a link")
    for item, entry in zip(job.session.files, job.stored, strict=True):
        with job.step(item.path, "check it"):
            _look_again(tree, item)
            if not run.holds_copy_of(entry):  # the drive may have gone since the sync
                raise blobs.DamagedError("its copy is no longer in the archive")


def _unlink_all(job: SessionJob, tree: Tree, run: Run) -> list[str]:
    """Stops at the first fault, which sets the job's `skip`. Returns the paths that are gone."""
    files = job.session.files
    gone: list[str] = []
    with ExitStack() as stack:
        held_open: list[tuple[Entry, FileIO]] = []
        for number, item in enumerate(files):
            if job.skip:
                break
            path = tree.at(item.path)
            # Lines added at the last moment are read from the open file. Windows keeps writers out instead.
            may_grow = item.role in (TRANSCRIPT, LOG) and sys.platform != "win32"
            is_among_the_last = len(files) - number <= _MOST_HELD
            with job.step(item.path, "unlink it"):
                file = None
                if may_grow and is_among_the_last:
                    file = stack.enter_context(fs.open_regular(path, follow=False))
                with fs.without_writers(path):
                    _look_again(tree, item)
                    fs.unlink(path)
                gone.append(item.path)
                if file:
                    held_open.append((job.stored[number], file))
        for entry, file in held_open:
            with job.step(entry.path, "put back lines that were added as it was unlinked"):
                if os.fstat(file.fileno()).st_size != entry.size:
                    if _rescue(file, entry, run, Path(tree.at(entry.path))):
                        gone.remove(entry.path)
                    raise SkipError(CHANGED)
    return gone


def _look_again(tree: Tree, item: Byproduct) -> None:
    if not item.matches(os.lstat(tree.at(item.path))):
        raise SkipError(CHANGED)


def _rescue(file: FileIO, entry: Entry, run: Run, path: Path) -> bool:
    """Write out a file that grew between the last look and the unlink. False if its name was taken again."""

    def whole() -> Iterable[bytes]:
        file.seek(0)
        return blobs.chunks(file)

    try:
        return _write_again(path, whole, entry.mode)
    except OSError:  # a full disk has room for it only once it is closed
        file.seek(entry.size)
        added = file.read()
        file.close()
        return _write_again(path, lambda: chain(run.read(entry), [added]), entry.mode)


def _write_again(path: Path, data: Callable[[], Iterable[bytes]], mode: int) -> bool:
    try:
        restore.write_new(path, data(), mode, None)
    except FileExistsError:
        restore.write_new(path.with_name(f"{path.name}.conflict.{units.now():%Y%m%d%H%M%S}"), data(), mode, None)
        return False
    return True


def remove_empty_folders(tree: Tree, session: str | None, paths: list[str]) -> None:
    """Only a session's own folders go: those with its id in their path."""
    if not session:
        return
    folders = {folder for path in paths for folder in fs.folders_of(path)}
    for folder in sorted(folders, reverse=True):
        is_named_for_session = session in folder.lower().split("/")[1:]
        is_project_folder = folder == tree.prefix + session
        if is_named_for_session and not is_project_folder:
            with suppress(OSError):
                os.rmdir(tree.at(folder))
