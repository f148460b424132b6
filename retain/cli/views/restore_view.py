"""Showing what would come back from the archive, asking, and showing what did."""

import errno
import os
from typing import NoReturn

import typer

from retain.archive.catalogue import flags_for
from retain.archive.restore import RestoreResult
from retain.archive.runs import Run
from retain.base import shell, units
from retain.base.errors import INTERRUPTED
from retain.cli.ui import consent, progress
from retain.cli.ui.page import Page, emit
from retain.cli.views import agents_view
from retain.housekeeping.after_restore import Times
from retain.housekeeping.undo import Restoration, RestoreOutcome, carry_out

_MOST_FAULTS = 20


_TIMES = {
    Times.OLD: "as they were",
    Times.FRESH: "now, so that the client does not delete them as old",
    Times.FRESH_IF_SWEPT: "fresh for those that the client would delete as old, and else as they were",
}


def bring_back(
    job: Restoration, *, yes: bool, as_json: bool, resume: str | None = None, mention_others: bool = False
) -> NoReturn:
    _ask(job, yes=yes, as_json=as_json, mention_others=mention_others)
    done = restore(job)
    if as_json:
        emit(**outcome_json(job, done), resume_command=resume)
    else:
        page = Page()
        show_outcome(page, job, done)
        if resume and (done.restored or done.present):
            page.gap()
            page.say(f"To resume it:\n  {resume}")
        page.show()
    raise typer.Exit(done.exit_code)


def restore(job: Restoration) -> RestoreOutcome:
    with progress.working("Restoring", sum(entry.size for entry in job.entries)) as (stop, advance):
        return carry_out(job, stop, advance)


def outcome_json(job: Restoration, done: RestoreOutcome) -> dict[str, object]:
    return {
        **agents_view.as_json(job.folder),
        "run": job.source.id,
        "into": job.target.root,
        "restored": done.restored,
        "present": done.present,
        "problems": [{"path": fault.entry.path, "kind": fault.result.value, "why": fault.why} for fault in done.faults],
        "held_until": done.held_until,
        "warnings": job.warnings + done.warnings,
    }


def _ask(job: Restoration, *, yes: bool, as_json: bool, mention_others: bool) -> None:
    """Show what would come back, and ask unless nothing would change."""
    absent = job.absent
    in_place = len(job.entries) - len(absent)
    files = f"{len(absent):,} to bring back ({units.size(sum(entry.size for entry in absent))})"
    if job.to_complete:
        files += f", of which {len(job.to_complete):,} only to complete"
    if in_place:
        files += f", {in_place:,} with a file in place"
    page = Page()
    page.facts(
        [
            _source(job),
            ("Into", str(job.target.root)),
            ("Files", files),
            ("Times", _TIMES[job.times if job.to_freshen else Times.OLD]),
        ]
    )
    page.warnings(job.warnings)
    if mention_others:
        agents_view.mention_others(page, job.folder)
    renewed = len(job.to_freshen.keys() - {entry.path for entry in absent})
    if absent or renewed:
        question = f"Restore {units.count(len(absent), 'file')}"
        if renewed:
            question += f", and renew the times of {renewed:,},"
        consent.require(page, f"{question} in {job.target.root}? Nothing is overwritten.", yes=yes, as_json=as_json)
    elif not as_json:
        page.gap()
        page.show()


def _source(job: Restoration) -> tuple[str, str]:
    source, count = job.source, len({entry.key for entry in job.entries})
    runs = [holder for holder in job.holders if isinstance(holder, Run)]
    if runs == [source]:
        return "Run", f"{source.id} ({units.when(source.made)})"
    if runs:
        copies = ", and the archive's copies" if len(runs) < len(job.holders) else ""
        return "From", f"{units.count(len(runs), 'run')}{copies}"
    if count > 1:
        return "From", f"the archive's copies of {count:,} sessions and other files"
    return "From", f"{source.label} (last copied {units.when(source.made)})"


def show_outcome(page: Page, job: Restoration, done: RestoreOutcome) -> None:
    heading = f"Restored {units.count(done.restored, 'file')}."
    if done.exit_code == INTERRUPTED:
        heading = f"Stopped; run it again for the rest. {heading}"
    if done.present:
        heading += f" {done.present:,} already in place."
    page.heading(heading)
    if done.restored:
        page.say("The archive keeps its copies.")
        if done.held_until:
            unpin = shell.command("retain", "unpin", "--restored", *job.folder.flags)
            page.say(f"These stay in place until {units.when(done.held_until)}, or until you run `{unpin}`.")
    elif done.present and not done.faults and job.is_of_the_last_run:
        page.say(f"To undo the earlier runs too:\n  {shell.command('retain', 'undo', '--all', *job.folder.flags)}")
    show_faults(page, job, done)


def show_faults(page: Page, job: Restoration, done: RestoreOutcome) -> None:
    faults = done.faults
    if faults:
        page.heading(f"Not restored: {len(faults):,}")
        for fault in faults[:_MOST_FAULTS]:
            page.raw(f"  {fault.entry.path}: {fault.why}")
        if len(faults) > _MOST_FAULTS:
            page.raw(f"  and {len(faults) - _MOST_FAULTS:,} more; --json lists all")
        page.say(_way_on(job, done))
    page.warnings(done.warnings)


def _way_on(job: Restoration, done: RestoreOutcome) -> str:
    if any(fault.why == os.strerror(errno.ENOSPC) for fault in done.faults):
        return f"Make room in {job.target.root}, and run this again."
    if conflicts := done.those(RestoreResult.CONFLICT):
        entry = conflicts[0].entry
        holder = next((file.holder for file in job.files if file.entry == entry), job.source)
        words = ["archive", "restore", entry.key, *flags_for(holder, entry), "--to", "archived", *job.folder.flags]
        return f"To look at the archive's version, restore it into another folder:\n  {shell.command('retain', *words)}"
    return "The archive keeps what it has, and `retain archive verify` checks that."
