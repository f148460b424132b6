"""`retain undo`: which files come back, and bringing them."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from retain import state
from retain.archive import journal, mover, restore, settle
from retain.archive.manifest import Entry
from retain.archive.restore import Restored, Result
from retain.archive.runs import Archive, Run
from retain.classify.policy import BYPRODUCT, KNOWLEDGE, Policy
from retain.classify.survey import Survey
from retain.classify.tree import Tree
from retain.classify.verdicts import Classifier
from retain.errors import FAILED, INTERRUPTED, PARTIAL, RetainError, cause
from retain.retention import sweep_risk
from retain.system import fs, shell, units
from retain.workflows.steps import folder_warnings, lookup
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.locking import exclusive


class Restoration(NamedTuple):
    """What would come back, and where."""

    folder: AgentFolder
    survey: Survey
    run: Run
    target: Tree
    entries: list[Entry]
    refused: list[Restored]
    touch: bool
    warnings: list[str]

    @property
    def is_home(self) -> bool:
        return self.target.root == self.folder.root

    @property
    def absent(self) -> list[Entry]:
        return [entry for entry in self.entries if not os.path.lexists(self.target.at(entry.path))]


class RestoreOutcome(NamedTuple):
    results: list[Restored]
    held_until: datetime | None
    warnings: list[str]
    exit_code: int

    def those(self, *kinds: Result) -> list[Restored]:
        return [done for done in self.results if done.result in kinds]

    @property
    def faults(self) -> list[Restored]:
        return self.those(Result.CONFLICT, Result.REFUSED, Result.FAILED)


def prepare(folder: AgentFolder, name: str | None, archive: Path | None, to: Path | None, touch: bool) -> Restoration:
    warnings: list[str] = []
    path = lookup.manifest_of(folder, name, archive, warnings.append) if name else None
    if path:
        holder = lookup.archive_of(path)
        archives = [holder] if holder else []
    else:
        archives = lookup.archives(folder, archive, warnings.append)
    warnings += settle_archives(folder, archives)
    run = Run.open(path) if path else _last_run(folder, archives, warnings)
    entries = run.manifest.files if to else _to_undo(run, folder.tree)
    if not entries:
        warnings.append("This run moved nothing. `retain archive restore SESSION --to DIR` gives one of its copies.")
    return for_entries(folder, run, entries, to, touch, warnings)


def _to_undo(run: Run, tree: Tree) -> list[Entry]:
    if run.manifest.moved:
        return run.manifest.moved
    # The client's sweep may have taken a session that the run only copied.
    kept = {session.id for session in run.manifest.sessions if session.kept}
    return [entry for entry in run.manifest.files if entry.key in kept and not os.path.lexists(tree.at(entry.path))]


def settle_archives(folder: AgentFolder, archives: list[Archive]) -> list[str]:
    said = []
    for archive in archives:
        with exclusive(archive):
            said += settle.settle_all(archive, folder.tree)
    return said


def _last_run(folder: AgentFolder, archives: list[Archive], warnings: list[str]) -> Run:
    damaged: list[str] = []
    for run in lookup.all_runs(archives, damaged.append):
        if damaged:  # it may be the one that the user means
            raise RetainError(f"{damaged[0]}\nTo undo another run, name it: `retain archive list` shows them.")
        if run.is_from(folder.root) and run.manifest.moved:
            warnings += lookup.wrong_clocks([path for archive in archives for path in archive.run_folders()])
            return run
    no_run = (
        f"No run has moved anything from {folder.root} on this machine. "
        "To undo another, name it: `retain archive list` shows the runs."
    )
    raise RetainError("\n".join([*damaged, *warnings, no_run]))


def for_entries(
    folder: AgentFolder, run: Run, entries: list[Entry], to: Path | None, touch: bool, warnings: list[str]
) -> Restoration:
    record, found = run.manifest, folder.survey()
    target = Tree(to, folder.policy) if to else folder.tree
    if target.root != folder.root and found.covers(target.root):
        raise RetainError(f"{target.root} is inside the Claude folder or a store. Restore to a folder outside.")
    if not to and record.policy.projects_folder != folder.policy.projects_folder:
        raise RetainError(f"Run {run.id} was made with the policy {record.policy.name}. Name it with --policy.")
    intact = record.intact
    if not intact:
        warnings.append(f"{run.manifest_path} was edited or damaged. Only files that pass every check come back.")
    if not to and record.claude_dir != str(folder.root):
        warnings.append(f"These files came from {record.claude_dir}. They go to {folder.root}.")
    as_recorded = _classifier_of(record.policy) if intact else None
    allowed, refused = [], []
    for entry in entries:
        why = restore.refusal(entry, target) or _refusal_by_rules(entry, found, target, as_recorded)
        if why:
            refused.append(Restored(entry, Result.REFUSED, why))
        else:
            allowed.append(entry)
    return Restoration(folder, found, run, target, allowed, refused, touch, warnings)


def _classifier_of(recorded: Policy) -> Classifier | None:
    try:
        return Classifier(recorded)
    except Exception:  # any pattern or agent may stand in a manifest
        return None


def _refusal_by_rules(entry: Entry, found: Survey, target: Tree, as_recorded: Classifier | None) -> str | None:
    """A file comes back only if today's policy, or the run's own, names it as a byproduct."""
    today = found.classifier.classify(entry.path)
    is_home = target.root == found.tree.root
    # In another folder, what has become knowledge since may still be looked at, if the run's policy vouches for it.
    if today.verdict == KNOWLEDGE and (is_home or not as_recorded):
        return f"it is protected as knowledge ({today.rule})"
    if not is_home and found.covers(target.root / entry.path):
        return "it would land in the Claude folder or a store"
    was_byproduct = as_recorded is not None and as_recorded.classify(entry.path).verdict == BYPRODUCT
    return None if today.verdict == BYPRODUCT or was_byproduct else "no byproduct rule names it"


def carry_out(job: Restoration, stop: threading.Event, advance: Callable[[int], object]) -> RestoreOutcome:
    sessions: dict[str, list[Entry]] = defaultdict(list)
    for entry in job.entries:
        sessions[entry.key].append(entry)
    warnings: list[str] = []

    def bring(entries: list[Entry]) -> list[Restored]:
        if stop.is_set():
            return []
        results = []
        for entry in entries:  # in the manifest's order: the transcript last
            results.append(restore.put_back(job.run, entry, job.target, touch=job.touch))
            advance(entry.size)
        if job.touch:
            restore.touch_folders([done.entry for done in results], job.target)
        return results

    with exclusive(lookup.archive_of(Path(job.run.manifest_path))):
        fs.extended(job.target.root).mkdir(0o700, parents=True, exist_ok=True)
        for folder in {Path(job.target.at(entry.path)).parent for entry in job.entries}:
            fs.discard_temporary(folder, deep=False)
        held_until = _hold(job, warnings) if job.is_home else None
        with ThreadPoolExecutor(mover.WORKERS) as pool:
            results = [done for batch in pool.map(bring, sessions.values()) for done in batch]
    good = [done.entry for done in results if done.result in (Result.RESTORED, Result.PRESENT)]
    if job.is_home and not job.touch:
        warnings += _sweep_warning(job, good)
    if len(results) < len(job.entries):
        code = INTERRUPTED
    elif len(good) == len(results) and not job.refused:
        code = 0
    elif good or any(done.result is Result.CONFLICT for done in results):
        code = PARTIAL
    else:
        code = FAILED
    return RestoreOutcome(results + job.refused, held_until, warnings, code)


def _hold(job: Restoration, warnings: list[str]) -> datetime | None:
    """Keep the next run from taking these sessions again. It is done first, so that a kill cannot leave them unheld."""
    keys = sorted({entry.key for entry in job.absent})
    if not keys:
        return None
    until = units.now() + job.folder.policy.window
    with suppress(OSError):  # a read-only archive cannot be pruned either
        job.run.journal.add(journal.RESTORED, names=keys)
    try:
        with state.editing() as known:
            known.of(job.folder.root).holds.update(dict.fromkeys(keys, until))
    except OSError as error:
        warnings.append(f"Cannot hold these sessions ({cause(error)}), so the next run may archive them again.")
        return None
    return until


def _sweep_warning(job: Restoration, entries: list[Entry]) -> list[str]:
    sweep = job.folder.sweep(job.survey)
    if not sweep or not sweep.days:
        return []
    soon = units.now() + timedelta(days=1)
    doomed = 0
    for entry in entries:
        with suppress(OSError):
            mtime_ns = os.stat(job.target.at(entry.path)).st_mtime_ns
            if sweep_risk.swept_at(mtime_ns, sweep.days) <= soon:
                doomed += 1
    if not doomed:
        return []
    again = shell.command("retain", "undo", job.run.manifest_path, *job.folder.flags, "--touch")
    return [
        f"{folder_warnings.describe_sweep(sweep)}, so its next sweep will take {units.count(doomed, 'file')} of these. "
        f"The archive keeps its copies. To give them fresh times:\n  {again}"
    ]
