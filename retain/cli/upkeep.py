"""`retain archive verify` and `prune`."""

from typing import Annotated

import typer

from retain.cli import consent, progress
from retain.cli import options as o
from retain.cli.page import RED, Page, emit, tell
from retain.errors import FAILED, INTERRUPTED, PARTIAL
from retain.system import fs, units
from retain.workflows import browsing, pruning
from retain.workflows.folder import open_folder


def verify(
    name: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: every run.")] = None,
    archive: o.Archive = None,
    as_json: o.Json = False,
) -> None:
    """Check every stored file against its hash."""
    found = browsing.runs(open_folder(None, must_exist=False), archive, name)
    entries = [entry for run in found.runs for entry in run.manifest.files]
    size = sum(entry.size for entry in entries)
    with progress.working("Verifying", size) as (stop, advance):
        faults = browsing.check(found, not name, stop, advance)
    if stop.is_set():
        raise typer.Exit(INTERRUPTED)
    unfinished = [
        f"Run {run.id} is unfinished. The next apply or undo on its machine closes it."
        for run in found.runs
        if run.manifest.state == "running"
    ]
    sound = not faults and not found.problems
    if as_json:
        problems = [fault._asdict() for fault in faults]
        emit(
            ok=sound, runs=len(found.runs), files=len(entries), problems=problems, warnings=found.problems + unfinished
        )
    else:
        page = Page()
        for fault in faults:
            page.raw(f"{fault.kind}: {fault.path} ({fault.why})", RED)
        checked = (
            f"Checked {units.count(len(entries), 'file')} ({units.size(size)}) in {units.count(len(found.runs), 'run')}"
        )
        advice = "The other files are whole, and undo still restores them."
        page.say(
            f"{checked}: all whole."
            if sound
            else f"{checked}: {units.count(len(faults) + len(found.problems), 'problem')}. {advice}"
        )
        page.warnings(found.problems + unfinished)
        page.show()
    raise typer.Exit(0 if sound else FAILED)


def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="By the date of the run, not of its sessions.")],
    archive: o.Archive = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Send whole old runs to the system trash."""
    job = pruning.prepare(open_folder(None, must_exist=False), archive, older_than)
    page = Page()
    page.facts([("Archive", fs.plain(job.archive.root)), ("Cutoff", f"runs made before {units.iso(job.cutoff)}")])
    page.heading(f"To the trash: {units.count(len(job.runs), 'run')}" if job.runs else "No run to prune.")
    page.table(
        [(r.id, units.day(r.manifest.started), units.count(len(r.manifest.sessions), "session")) for r in job.runs],
        "llr",
    )
    if job.spared:
        page.heading("Old enough, but kept")
    for run, why in job.spared:
        page.say(f"{run.id}: {why}", indent="  ", hanging="  ")
    page.warnings(job.problems)
    gone: list[str] = []
    problems: list[str] = []
    if job.runs:
        question = f"Send {units.count(len(job.runs), 'run')} ({units.size(job.size)}) to the trash?"
        consent.require(page, f"{question} These may be the only copies of their sessions.", yes=yes, as_json=as_json)
        gone, problems = pruning.carry_out(job)
    if as_json:
        emit(
            pruned=gone, kept=[{"run": run.id, "why": why} for run, why in job.spared], warnings=job.problems + problems
        )
    elif job.runs:
        tell(
            f"Sent {units.count(len(gone), 'run')} to the trash."
            + (" The space returns when the trash is emptied." if gone else ""),
            problems,
        )
    else:
        page.show()
    raise typer.Exit((PARTIAL if gone else FAILED) if problems else 0)
