"""Showing what would come back from the archive, asking, and showing what did."""

import typer

from retain.archive.restore import Result
from retain.archive.runs import Run
from retain.cli.ui import consent, progress
from retain.cli.ui.page import Page, emit
from retain.cli.views import agents_view
from retain.system import shell, units
from retain.workflows.undo import Restoration, RestoreOutcome, carry_out

_MOST_FAULTS = 20


def bring_back(
    job: Restoration, *, yes: bool, as_json: bool, resume: str | None = None, mention_others: bool = False
) -> None:
    _ask(job, yes=yes, as_json=as_json, mention_others=mention_others)
    with progress.working("Restoring", sum(entry.size for entry in job.entries)) as (stop, advance):
        done = carry_out(job, stop, advance)
    if as_json:
        emit(
            **agents_view.as_json(job.folder),
            run=job.source.id,
            into=job.target.root,
            restored=len(done.those(Result.RESTORED)),
            present=len(done.those(Result.PRESENT)),
            problems=[
                {"path": fault.entry.path, "kind": fault.result.value, "why": fault.why} for fault in done.faults
            ],
            held_until=done.held_until,
            resume_command=resume,
            warnings=job.warnings + done.warnings,
        )
    else:
        _show_outcome(job, done, resume, stopped=stop.is_set())
    raise typer.Exit(done.exit_code)


def _ask(job: Restoration, *, yes: bool, as_json: bool, mention_others: bool) -> None:
    """Show what would come back, and ask unless nothing would change."""
    absent = job.absent
    in_place = len(job.entries) - len(absent)
    files = f"{len(absent):,} to bring back ({units.size(sum(entry.size for entry in absent))})"
    if in_place:
        files += f", {in_place:,} with a file in place"
    page = Page()
    page.facts(
        [
            _source(job),
            ("Into", str(job.target.root)),
            ("Files", files),
            ("Times", "now, so that the client does not delete them as old" if job.touch else "as they were"),
        ]
    )
    page.warnings(job.warnings)
    if mention_others:
        agents_view.mention_others(page, job.folder)
    freshens = job.touch and in_place > 0
    if absent or freshens:
        question = f"Restore {units.count(len(absent), 'file')}"
        if freshens:
            question += f", and renew the times of {in_place:,},"
        consent.require(page, f"{question} in {job.target.root}? Nothing is overwritten.", yes=yes, as_json=as_json)
    elif not as_json:
        page.gap()
        page.show()


def _source(job: Restoration) -> tuple[str, str]:
    source, count = job.source, len({entry.key for entry in job.entries})
    if isinstance(source, Run):
        return "Run", f"{source.id} ({units.when(source.made)})"
    if count > 1:
        return "From", f"the archive's copies of {count:,} sessions and other files"
    return "From", f"{source.label} (last copied {units.when(source.made)})"


def _show_outcome(job: Restoration, done: RestoreOutcome, resume: str | None, *, stopped: bool) -> None:
    restored, present = len(done.those(Result.RESTORED)), len(done.those(Result.PRESENT))
    faults = done.faults
    heading = f"Restored {units.count(restored, 'file')}."
    if stopped:
        heading = f"Stopped; run it again for the rest. {heading}"
    if present:
        heading += f" {present:,} already in place."
    page = Page()
    page.heading(heading)
    if restored:
        page.say("The archive keeps its copies.")
        if done.held_until:
            unpin = shell.command("retain", "unpin", "--restored", *job.folder.flags)
            page.say(f"These stay in place until {units.when(done.held_until)}, or until you run `{unpin}`.")
    elif present and not faults and not job.touch:
        page.say("For an earlier run, name it: `retain archive list` shows them.")
    if faults:
        page.heading(f"Not restored: {len(faults):,}")
        for fault in faults[:_MOST_FAULTS]:
            page.raw(f"  {fault.entry.path}: {fault.why}")
        if len(faults) > _MOST_FAULTS:
            page.raw(f"  and {len(faults) - _MOST_FAULTS:,} more; --json lists all")
        page.say("To look at the archive's versions, restore into another folder with --to DIR.")
    page.warnings(done.warnings)
    if resume and (restored or present):
        page.gap()
        page.say(f"To resume it:\n  {resume}")
    page.show()
