"""`retain archive show`."""

from typing import Annotated

import typer

from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.cli.views.run_view import run_json, session_table
from retain.system import units
from retain.workflows.archive import show as workflow
from retain.workflows.steps.agent_folder import open_folder


def command(
    name: Annotated[str, typer.Argument(metavar="RUN", help="A run id, the start of one, or a manifest.")],
    files: options.Files = False,
    archive: options.Archive = None,
    as_json: options.Json = False,
) -> None:
    """Show what was approved, and what a run holds."""
    run = workflow.open_run(open_folder(None, must_exist=False), archive, name)
    record, approval = run.manifest, run.manifest.approval
    files_and_copies = record.files + (record.copies or [])
    if as_json:
        listed = {"sessions": record.sessions, "files": files_and_copies, "skipped": record.skipped}
        emit(**run_json(run), cutoff=record.cutoff, approval=approval, intact=record.intact, **listed)
        return
    page = Page()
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
    if record.sessions:
        page.gap()
        session_table(page, record.sessions)
    if files:
        page.gap()
        page.table([(entry.outcome, units.size(entry.size), entry.path) for entry in files_and_copies], "lrl")
    page.warnings([f"Skipped {skip.path}: {skip.reason}." for skip in record.skipped])
    if not record.intact:
        page.warnings(["This manifest was edited or damaged since the run."])
    page.show()
