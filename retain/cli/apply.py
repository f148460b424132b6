"""`retain apply`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import consent, progress
from retain.cli.ui import options as o
from retain.cli.ui.options import project_names
from retain.cli.ui.page import Page, emit
from retain.cli.views import plan_view
from retain.errors import PARTIAL, UsageError
from retain.retention.plan import Approval
from retain.system import machine, shell, units
from retain.workflows import apply as workflow
from retain.workflows.apply import Applied
from retain.workflows.plan import Proposal, Selection
from retain.workflows.steps import saved_plans
from retain.workflows.steps.agent_folder import open_folder
from retain.workflows.steps.destination import Choice


def command(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A plan saved by `plan --out`.")] = None,
    older_than: o.OlderThan = None,
    before: o.Before = None,
    max_size: o.MaxSize = None,
    project: o.Project = None,
    keep_last: o.KeepLast = 0,
    files: o.Files = False,
    out: o.Out = None,
    archive: o.Archive = None,
    compress: o.Compress = None,
    allow_same_volume: o.AllowSameVolume = False,
    allow_volatile: o.AllowVolatile = False,
    as_of: o.AsOf = None,
    own_windows: o.OwnWindows = False,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Move old byproducts to the archive."""
    selection = Selection(older_than, before, max_size, project_names(project), keep_last, as_of, own_windows)
    choice = Choice(archive, compress, allow_same_volume, allow_volatile)
    if file and selection != Selection():
        raise UsageError(f"{file} has its own cutoff and files. Leave out {selection.flags[0]}, or make a new plan.")
    if file:
        proposal = workflow.prepare_saved(file, claude_dir, policy, choice)
    else:
        proposal = workflow.prepare(open_folder(claude_dir, policy), selection, choice)
    if out:
        saved_plans.save(proposal, out)
    page = plan_view.render(proposal, files)
    if proposal.is_empty:
        if as_json:
            emit(**result_json(proposal, None))
        else:
            page.show()
        raise typer.Exit(PARTIAL if proposal.work.skipped else 0)
    question = plan_view.question(proposal)
    how = consent.require(page, question, yes=yes, as_json=as_json)
    approval = Approval(machine.user_at_host(), units.now(), how, f"{page.text}\n{question}", proposal.plan.digest)
    with progress.working("Moving", sum(s.size for s in proposal.work.moves + proposal.work.copies)) as (stop, advance):
        applied = workflow.apply_proposal(proposal, approval, stop, advance)
    if as_json:
        emit(**result_json(proposal, applied))
    else:
        show_result(proposal, applied)
    raise typer.Exit(applied.exit_code)


def result_json(proposal: Proposal, applied: Applied | None) -> dict[str, object]:
    record = applied.manifest if applied else None
    moved = record.moved if record else []
    return {
        "run": record.run if record else None,
        "manifest": applied.path if applied else None,
        "state": record.state if record else "empty",
        "cutoff": proposal.plan.terms.cutoff,
        "moved_files": len(moved),
        "moved_bytes": sum(entry.size for entry in moved),
        "copied_files": len(record.files) - len(moved) if record else 0,
        "freed_bytes": record.freed_bytes if record else 0,
        "skipped": record.skipped if record else proposal.work.skipped,
        "next_eligible": proposal.next_eligible,
        "warnings": proposal.warnings + (applied.warnings if applied else []),
    }


def show_result(proposal: Proposal, applied: Applied) -> None:
    page, record = Page(), applied.manifest
    moved = f"{units.count(len(record.moved), 'file')} ({units.size(sum(entry.size for entry in record.moved))})"
    copied = len(record.files) - len(record.moved)
    stopped = "Stopped. " if record.state == "interrupted" else ""
    page.heading(
        f"{stopped}Moved {moved}{f', copied {copied:,}' if copied else ''}, freed {units.size(record.freed_bytes)}."
    )
    before, after = record.knowledge_before, record.knowledge_after
    knowledge = f"{units.count(before.count, 'file')}, unchanged"
    if after and after != before:
        knowledge = f"{before.count:,} files before, {after.count:,} after; another program wrote there meanwhile"
    page.facts([("Knowledge", knowledge), ("Run", record.run)])
    page.raw(f"Manifest   {applied.path}")
    if not stopped:
        plan_view.skipped(page, [skip for skip in record.skipped if skip not in proposal.work.skipped])
    page.warnings(applied.warnings)
    page.gap()
    if record.skipped:
        page.say("What did not move is whole and in place. A new apply takes it once nothing is in the way.")
    if record.moved:
        page.say(f"To undo:\n  {shell.command('retain', 'undo', record.run, *proposal.folder.flags)}")
    page.show()
