"""`retain undo`, and the view that all restores share."""

from typing import Annotated

import typer

from retain.archive.restore import Result
from retain.cli import consent, progress
from retain.cli import options as o
from retain.cli.page import Page, emit
from retain.system import units
from retain.workflows import undoing as workflow
from retain.workflows.folder import open_folder
from retain.workflows.undoing import Restoration

_MOST = 20


def undo(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN|MANIFEST]", help="A run id or a manifest. Default: the last run.")
    ] = None,
    touch: Annotated[
        bool, typer.Option("--touch", help="Give fresh times, so the client's sweep leaves them.")
    ] = False,
    to: o.To = None,
    archive: o.Archive = None,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Bring back what a run moved."""
    job = workflow.prepare(open_folder(claude_dir, policy, must_exist=False), run, archive, to, touch)
    bring_back(job, yes=yes, as_json=as_json)


def bring_back(job: Restoration, *, yes: bool, as_json: bool, resume: str | None = None) -> None:
    absent, page = job.absent, Page()
    size = units.size(sum(entry.size for entry in absent))
    there = len(job.entries) - len(absent)
    page.facts(
        [
            ("Run", f"{job.run.id} ({units.when(job.run.manifest.started)})"),
            ("Into", str(job.target.root)),
            (
                "Files",
                f"{len(absent):,} to bring back ({size})" + (f", {there:,} with a file in place" if there else ""),
            ),
            ("Times", "fresh" if job.touch else "as they were"),
        ]
    )
    page.warnings(job.warnings)
    if absent or (job.touch and job.entries):
        question = f"Restore {units.count(len(absent), 'file')}" + (
            f" and freshen {there:,}" if job.touch and there else ""
        )
        consent.require(page, f"{question} in {job.target.root}? Nothing is overwritten.", yes=yes, as_json=as_json)
    elif not as_json:
        page.gap()
        page.show()
    with progress.working("Restoring", sum(entry.size for entry in job.entries)) as (stop, advance):
        done = workflow.carry_out(job, stop, advance)
    restored, present = len(done.those(Result.RESTORED)), len(done.those(Result.PRESENT))
    faults = done.those(Result.CONFLICT, Result.REFUSED, Result.FAILED)
    if as_json:
        emit(
            run=job.run.id,
            into=job.target.root,
            restored=restored,
            present=present,
            problems=[{"path": fault.entry.path, "kind": fault.result.value, "why": fault.why} for fault in faults],
            held_until=done.held_until,
            resume_command=resume,
            warnings=job.warnings + done.warnings,
        )
        raise typer.Exit(done.exit_code)
    page = Page()
    page.heading(
        f"{'Stopped; run it again for the rest. ' * stop.is_set()}Restored {units.count(restored, 'file')}."
        + (f" {present:,} already in place." if present else "")
    )
    if restored:
        held = f" These sessions are held until {units.when(done.held_until)}." if done.held_until else ""
        page.say(f"The archive keeps its copies.{held}")
    elif present and not faults and not job.touch:
        page.say("For an earlier run, name it: `retain archive list` shows them.")
    if faults:
        page.heading(f"Not restored: {len(faults):,}")
        for fault in faults[:_MOST]:
            page.raw(f"  {fault.entry.path}: {fault.why}")
        if len(faults) > _MOST:
            page.raw(f"  and {len(faults) - _MOST:,} more; --json lists all")
        page.say("To look at the archive's versions, restore into another folder with --to DIR.")
    page.warnings(done.warnings)
    if resume and (restored or present):
        page.gap()
        page.say(f"To resume it:\n  {resume}")
    page.show()
    raise typer.Exit(done.exit_code)
