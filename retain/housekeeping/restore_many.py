"""Restoring many sessions at once, each in its newest state."""

import os
from contextlib import suppress
from pathlib import Path

from retain.archive import contents, lookup, restore, state_files
from retain.archive.catalogue import Catalogue
from retain.archive.contents import Contents
from retain.archive.holders import Stored
from retain.base.errors import ArchiveAbsentError
from retain.housekeeping import undo
from retain.housekeeping.restored_times import Times
from retain.housekeeping.undo import Restoration
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.policy import LOG, TRANSCRIPT


def all_moved(folder: AgentFolder, archive: Path | None, to: Path | None, times: Times) -> Restoration:
    """All that any run has moved from this folder on this machine."""
    warnings: list[str] = []
    archives = lookup.archives(folder, archive, warnings.append)
    warnings += undo.settle_archives(folder, archives)
    away = [] if archive else lookup.to_read(folder, None)[1]
    job = moved_among(folder, contents.of_archives(archives, away), to, times, warnings)
    if not job and away:
        raise ArchiveAbsentError(
            f"No run within reach has moved anything from {folder.root}, and the archive {away[0].root} is not there."
            "\nConnect its drive, and try again."
        )
    if not job:
        raise undo.no_run(folder, warnings)
    return job


def moved_among(
    folder: AgentFolder, found: Contents, to: Path | None, times: Times, warnings: list[str]
) -> Restoration | None:
    moved = {entry.key for run in found.runs if run.is_from(folder.root) for entry in run.manifest.moved}
    warnings += found.problems + found.about_away
    job = newest_states(folder, found.of_layout(folder.policy).catalogue(), moved, to, times, warnings)
    return job._replace(may_lack_some=bool(found.problems or found.away)) if job else None


def newest_states(
    folder: AgentFolder, known: Catalogue, keys: set[str], to: Path | None, times: Times, warnings: list[str]
) -> Restoration | None:
    sessions = [
        state_files.newest_files(folder, known, key, from_every_run=True) for key in known.archived_keys if key in keys
    ]
    return of_files(folder, known, sessions, to, times, warnings) if sessions else None


def of_files(
    folder: AgentFolder,
    known: Catalogue,
    sessions: list[list[Stored]],
    to: Path | None,
    times: Times,
    warnings: list[str],
) -> Restoration:
    files = [file for session in sessions for file in session]
    warnings += state_files.about_all_parted(folder, known, sessions)
    job = undo.for_files(folder, files[-1].holder, files, to, times, warnings)
    return job._replace(files=[file for file in job.files if not _has_been_rewritten(job, file)])


def _has_been_rewritten(job: Restoration, file: Stored) -> bool:
    """A session that goes on rewrites such files as its task list. The one in place is then the newest."""
    entry = file.entry
    if entry.role in (TRANSCRIPT, LOG) or entry.path in job.to_complete or not job.is_home:
        return False
    with suppress(OSError):
        path = Path(job.target.at(entry.path))
        return os.lstat(path).st_mtime_ns > entry.mtime_ns and not restore.is_same(path, entry)
    return False
