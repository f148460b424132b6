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
    usual = None if chosen else destination.configured(folder)
    job = _select(usual.require() if usual else lookup.archives(folder, chosen, lambda said: None)[0], cutoff)
    longest = max((len(entry.stored) for run in job.runs for entry in run.manifest.files), default=0)
    if job.runs and (why := trash.doubt(volumes.of(job.archive.root), job.size, longest)):
        raise RetainError(
            f"Nothing was pruned: {why}, and retain never deletes. If you are sure, remove these folders yourself:\n"
            + "\n".join(f"  {fs.plain(run.folder)}" for run in job.runs)
        )
    return job


def _select(archive: Archive, cutoff: datetime) -> Pruning:
    job = Pruning(archive, cutoff, [], [], [])
    known = state.load().folders.values()
    pins = {id for remembered in known for id in remembered.pins}
    released = {id for remembered in known for id in remembered.released}
    moved_again: dict[str, datetime] = {}
    for run in archive.runs(job.problems.append):
        record = run.manifest
        if record.started < cutoff:
            kept = {session.id for session in record.sessions if session.kept} - released - set(moved_again)
            # The client's sweep may have taken what came back, so the copy stays until a later run has moved it.
            restored = {key for key, at in run.restored().items() if moved_again.get(key, at) <= at}
            pinned = pins & {entry.key for entry in record.files} | kept
            if record.state == "running":
                job.spared.append((run, "it is unfinished"))
            elif pinned or restored:
                what = "pinned or kept" if pinned else "restored"
                job.spared.append((run, f"it holds the {what} {units.some(sorted(pinned or restored), 1)}"))
            else:
                job.runs.append(run)
        for entry in record.moved:
            moved_again.setdefault(entry.key, record.started)
    return job


def carry_out(job: Pruning) -> tuple[list[str], list[str]]:
    """The runs that went, and what stopped the others."""
    gone, problems = [], []
    with exclusive(job.archive.require()):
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
