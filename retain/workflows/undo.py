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
from retain.classify.policy import BYPRODUCT, KNOWLEDGE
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


def prepare(folder: AgentFolder, name: str | None, archive: Path | None, to: Path | None, touch: bool) -> Restoration:
    warnings: list[str] = []
    path = lookup.manifest_of(folder, name, archive, warnings.append) if name else None
    homes = [lookup.archive_of(path)] if path else [*lookup.archives(folder, archive, warnings.append)]
    archives = [home for home in homes if home]
    warnings += settle_archives(folder, archives)
    run = Run.open(path) if path else _last_run(folder, archives, warnings)
    # The client's sweep may have taken a session that the run only copied.
    kept = {session.id for session in run.manifest.sessions if session.kept}
    swept = [e for e in run.manifest.files if e.key in kept and not os.path.lexists(folder.tree.at(e.path))]
    entries = run.manifest.files if to else run.manifest.moved or swept
    if not entries:
        warnings.append("This run moved nothing. `retain archive restore SESSION --to DIR` gives one of its copies.")
    return for_entries(folder, run, entries, to, touch, warnings)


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
        if lookup.is_from_here(run, folder) and run.manifest.moved:
            return run
    raise RetainError(
        "\n".join([*damaged, *warnings, f"No run has moved anything from {folder.root} on this machine. "
                   "To undo another, name it: `retain archive list` shows the runs."])
    )  # fmt: skip


def for_entries(
    folder: AgentFolder, run: Run, entries: list[Entry], to: Path | None, touch: bool, warnings: list[str]
) -> Restoration:
    record, found = run.manifest, folder.survey()
    target = Tree(to, folder.policy.projects_folder) if to else folder.tree
    if target.root != folder.root and found.covers(target.root):
        raise RetainError(f"{target.root} is inside the Claude folder or a store. Restore to a folder outside.")
    if not to and record.policy.projects_folder != folder.policy.projects_folder:
        raise RetainError(f"Run {run.id} was made with the policy {record.policy.name}. Name it with --policy.")
    intact = record.intact
    if not intact:
        warnings.append(f"{run.manifest_path} was edited or damaged. Only files that pass every check come back.")
    if not to and record.claude_dir != str(folder.root):
        warnings.append(f"These files came from {record.claude_dir}. They go to {folder.root}.")
    try:
        classifiers = [found.classifier, *([Classifier(record.policy)] if intact else [])]
    except Exception:  # any pattern may stand in a manifest
        classifiers = [found.classifier]

    def refusal(entry: Entry) -> str | None:
        if why := restore.refusal(entry, target):
            return why
        verdicts = [classifier.classify(entry.path) for classifier in classifiers]
        if verdicts[0].verdict == KNOWLEDGE and (target.root == folder.root or len(verdicts) == 1):
            return f"it is protected as knowledge ({verdicts[0].rule})"
        if target.root != folder.root and found.covers(target.root / entry.path):
            return "it would land in the Claude folder or a store"
        return None if any(verdict.verdict == BYPRODUCT for verdict in verdicts) else "no byproduct rule names it"

    judged = [(entry, refusal(entry)) for entry in entries]
    refused = [Restored(entry, Result.REFUSED, why) for entry, why in judged if why]
    return Restoration(
        folder, found, run, target, [entry for entry, why in judged if not why], refused, touch, warnings
    )


def carry_out(job: Restoration, stop: threading.Event, advance: Callable[[int], object]) -> RestoreOutcome:
    sessions: dict[str, list[Entry]] = defaultdict(list)
    for entry in job.entries:
        sessions[entry.key].append(entry)
    warnings: list[str] = []

    def bring(entries: list[Entry]) -> list[Restored]:
        results = []
        for entry in [] if stop.is_set() else entries:  # in the manifest's order: the transcript last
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
    else:
        code = PARTIAL if good or any(done.result is Result.CONFLICT for done in results) else FAILED
    return RestoreOutcome(results + job.refused, held_until, warnings, code)


def _hold(job: Restoration, warnings: list[str]) -> datetime | None:
    """Before the files come back, so that a kill cannot leave them unheld."""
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
    client = job.folder.sweep(job.survey)
    soon = units.now() + timedelta(days=1)
    doomed = 0
    for entry in entries if client.days else []:
        with suppress(OSError):
            doomed += sweep_risk.swept_at(os.stat(job.target.at(entry.path)).st_mtime_ns, client.days or 0) <= soon
    if not doomed:
        return []
    again = shell.command("retain", "undo", job.run.manifest_path, *job.folder.flags, "--touch")
    return [
        f"{folder_warnings.sweep_setting(client)}, so its next sweep will take {units.count(doomed, 'file')} of these. "
        f"The archive keeps its copies. To give them fresh times:\n  {again}"
    ]
