"""`retain archive show`."""

from typing import Annotated

import typer

from retain.archive import contents
from retain.archive.manifest import Entry
from retain.archive.relocating import Relocator
from retain.archive.runs import Run
from retain.base import shell, units
from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.cli.views.run_view import SessionRow, as_they_are_now, run_json, session_table
from retain.housekeeping import list as workflow
from retain.sessions.agent_folder import open_folder


def command(
    name: Annotated[str, typer.Argument(metavar="RUN|SESSION", help="An id, the start of one, or a manifest.")],
    files: options.Files = False,
    archive: options.Archive = None,
    as_json: options.Json = False,
) -> None:
    """Show what was approved, and what a run holds."""
    folder = open_folder(None, must_exist=False)
    holder, session = workflow.open_holder(folder, archive, name)
    states = [state for state in contents.sessions_of(holder) if session in (None, state.key)]
    sessions = as_they_are_now(states, Relocator(folder))
    page = Page()
    if isinstance(holder, Run):
        _describe_run(page, holder, sessions, files=files, as_json=as_json)
    elif as_json:
        emit(run=holder.id, approval=None, sessions=[sessions[0].record], files=holder.entries, skipped=[])
    else:
        page.facts([("Copy", f"{holder.id} (last copied {units.when(holder.made)})"), ("Record", holder.record_path)])
        _list_contents(page, sessions, holder.entries if files else [])
    if session:
        page.gap()
        flags = ["--archive", str(archive)] if archive else []
        page.say(f"To read it:\n  {shell.command('retain', 'show', session, *flags)}")
    if not as_json:
        page.show()


def _list_contents(page: Page, sessions: list[SessionRow], entries: list[Entry]) -> None:
    if sessions:
        page.gap()
        session_table(page, sessions)
    if entries:
        page.gap()
        page.table([(entry.outcome, units.size(entry.size), entry.path) for entry in entries], "lrl")


def _describe_run(page: Page, run: Run, sessions: list[SessionRow], *, files: bool, as_json: bool) -> None:
    record, approval = run.manifest, run.manifest.approval
    files_and_copies = record.files + (record.copies or [])
    if as_json:
        listed = {
            "sessions": [each.record for each in sessions],
            "files": files_and_copies,
            "skipped": record.skipped,
            "forgotten": record.forgotten or [],
        }
        emit(**run_json(run), cutoff=record.cutoff, approval=approval, intact=record.intact, **listed)
        return
    how = {"terminal": "at a terminal", "standing": "as a standing approval"}.get(approval.how, f"with {approval.how}")
    counts = f"{len(record.moved):,} files moved, {len(record.copied):,} copied, {len(record.skipped):,} skipped"
    page.facts(
        [
            ("Run", f"{run.id} ({record.state})"),
            ("Approved", f"by {approval.by} on {units.iso(approval.at)}, {how}"),
            ("Result", f"{counts}; {units.size(record.freed_bytes)} freed"),
        ]
    )
    page.raw(f"Manifest   {run.manifest_path}")
    page.heading("The question, as it was shown")
    for line in approval.question.split("\n"):
        page.raw(f"| {line}".rstrip())
    _list_contents(page, sessions, files_and_copies if files else [])
    if record.forgotten:
        page.gap()
        page.say(f"Forgotten since: {units.some(record.forgotten)}")
    page.warnings([f"Skipped {skip.path}: {skip.reason}." for skip in record.skipped])
    if not record.intact:
        page.warnings(["This manifest was edited or damaged since the run."])
