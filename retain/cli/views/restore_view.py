"""Showing what would come back from the archive, asking, and showing what did."""

import typer

from retain.archive.restore import Result
from retain.cli.ui import consent, progress
from retain.cli.ui.page import Page, emit
from retain.system import units
from retain.workflows.undo import Restoration, carry_out

_MOST = 20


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
        done = carry_out(job, stop, advance)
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
