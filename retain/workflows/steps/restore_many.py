"""Restoring many sessions at once, each in its newest state."""

import os
from contextlib import suppress
from pathlib import Path

from retain.archive import restore
from retain.archive.holders import Stored
from retain.classify.policy import LOG, TRANSCRIPT
from retain.errors import ArchiveAbsentError
from retain.system import session_ids, shell, units
from retain.workflows import undo
from retain.workflows.steps import contents, holdings, lookup
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.contents import Contents
from retain.workflows.steps.holdings import Holding
from retain.workflows.steps.restored_times import Times
from retain.workflows.undo import Restoration

_MOST_NAMED = 5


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
    job = newest_states(folder, of_this_agent(folder, found, moved), to, times, warnings)
    return job._replace(may_lack_some=bool(found.problems or found.away)) if job else None


def of_this_agent(folder: AgentFolder, found: Contents, keys: set[str] | None = None) -> dict[str, list[Holding]]:
    layout = folder.policy.projects_folder
    own = found._replace(
        runs=[run for run in found.runs if run.policy.projects_folder == layout],
        copies=[copy for copy in found.copies if copy.policy.projects_folder == layout],
    )
    by_key = holdings.by_key_in(own, with_references=False)
    return by_key if keys is None else {key: held for key, held in by_key.items() if key in keys}


def newest_states(
    folder: AgentFolder, by_key: dict[str, list[Holding]], to: Path | None, times: Times, warnings: list[str]
) -> Restoration | None:
    files = [file for held in by_key.values() for file in holdings.with_every_sidecar(folder, held)]
    if not files:
        return None
    parted = [line for key, held in by_key.items() for line in about_parted(folder, key, held)]
    warnings += parted[:_MOST_NAMED]
    if len(parted) > _MOST_NAMED:
        warnings.append(f"{len(parted) - _MOST_NAMED:,} more are like that. `retain archive restore ID` names each.")
    job = undo.for_files(folder, files[-1].holder, files, to, times, warnings)
    return job._replace(files=[file for file in job.files if not _has_been_rewritten(job, file)])


def about_parted(folder: AgentFolder, key: str, held: list[Holding]) -> list[str]:
    chosen, lines = holdings.latest(held)[0], []
    for other in holdings.parted_from(chosen, held):
        if other.holder.id != chosen.holder.id:
            words = ["archive", "restore", key, "--run", other.holder.id, "--to", "earlier", *folder.flags]
            lines.append(
                f"The archive has another transcript of {session_ids.short(key)}, from {units.day(other.last_active)}, "
                f"with text that this one lacks:\n  {shell.command('retain', *words)}"
            )
    return lines


def _has_been_rewritten(job: Restoration, file: Stored) -> bool:
    """A session that goes on rewrites such files as its task list. The one in place is then the newest."""
    entry = file.entry
    if entry.role in (TRANSCRIPT, LOG) or entry.path in job.to_complete or not job.is_home:
        return False
    with suppress(OSError):
        path = Path(job.target.at(entry.path))
        return os.lstat(path).st_mtime_ns > entry.mtime_ns and not restore.is_same(path, entry)
    return False
