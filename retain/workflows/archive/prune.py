"""`retain archive prune`: the only way that anything leaves the archive."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain import state
from retain.archive import trash, volumes
from retain.archive.runs import Archive, Run
from retain.errors import RetainError, cause
from retain.system import fs, units
from retain.workflows.steps import destination, lookup
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.locking import exclusive


class Pruning(NamedTuple):
    archive: Archive
    cutoff: datetime
    runs: list[Run]
    spared: list[tuple[Run, str]]
    problems: list[str]

    @property
    def size(self) -> int:
        return sum(entry.stored_size for run in self.runs for entry in run.manifest.files)


def prepare(folder: AgentFolder, chosen: Path | None, older_than: str) -> Pruning:
    cutoff = units.now() - units.parse_age(older_than)
    job = _select(_archive_to_prune(folder, chosen), cutoff)
    longest = max((len(entry.stored) for run in job.runs for entry in run.manifest.files), default=0)
    why = trash.doubt(volumes.of(job.archive.root), job.size, longest) if job.runs else None
    if why:
        raise RetainError(
            f"Nothing was pruned: {why}, and retain never deletes. If you are sure, remove these folders yourself:\n"
            + "\n".join(f"  {fs.plain(run.folder)}" for run in job.runs)
        )
    return job


def _archive_to_prune(folder: AgentFolder, chosen: Path | None) -> Archive:
    """The chosen archive, else the configured one, else the one used last."""
    configured = destination.configured(folder)
    if configured and not chosen:
        return configured.require()
    return lookup.archives(folder, chosen, lambda said: None)[0]


def _select(archive: Archive, cutoff: datetime) -> Pruning:
    job = Pruning(archive, cutoff, [], [], [])
    known = state.load().folders.values()
    pins = {id for remembered in known for id in remembered.pins}
    released = {id for remembered in known for id in remembered.released}
    moved_later: dict[str, datetime] = {}  # when each session last moved, by the runs seen so far
    for run in archive.runs(job.problems.append):  # newest first
        if run.manifest.started < cutoff:
            why = _why_spared(run, pins, released, moved_later)
            if why:
                job.spared.append((run, why))
            else:
                job.runs.append(run)
        for entry in run.manifest.moved:
            moved_later.setdefault(entry.key, run.made)
    return job


def _why_spared(run: Run, pins: set[str], released: set[str], moved_later: dict[str, datetime]) -> str | None:
    record = run.manifest
    if record.state == "running":
        return "it is unfinished"
    pinned = pins & {entry.key for entry in record.files}
    copied = {session.id for session in record.sessions if session.kept}
    still_kept = {id for id in copied if id not in released and id not in moved_later}
    if pinned or still_kept:
        return f"it holds the pinned or kept {units.some(sorted(pinned | still_kept), 1)}"
    # The client's sweep may have taken what came back, so the copy stays until a later run has moved it.
    restored = [key for key, at in run.restored().items() if key not in moved_later or moved_later[key] <= at]
    if restored:
        return f"it holds the restored {units.some(sorted(restored), 1)}"
    return None


def carry_out(job: Pruning) -> tuple[list[str], list[str]]:
    """The runs that went, and what stopped the others."""
    gone, problems = [], []
    with exclusive(job.archive.require()):
        # The question may have waited for hours, so look again.
        still = {run.folder for run in _select(job.archive, job.cutoff).runs}
        for run in reversed(job.runs):
            try:
                if run.folder not in still:
                    raise OSError("it was pinned or restored from since the question")
                trash.send(run.folder)
                gone.append(run.id)
            except OSError as error:
                problems.append(f"{fs.plain(run.folder)} stays: {cause(error)}.")
    return gone, problems
