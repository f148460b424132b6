"""`retain archive list`."""

from typing import Annotated

import typer

from retain.archive import contents
from retain.archive.catalogue import ArchivedState
from retain.archive.manifest import SessionRecord
from retain.archive.relocating import Relocator
from retain.archive.runs import Run
from retain.base import units
from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.cli.views.run_view import as_they_are_now, run_json, session_table
from retain.housekeeping import list as workflow
from retain.sessions.agent_folder import open_folder


def command(
    sessions: Annotated[bool, typer.Option("--sessions", help="List each session, and each copied file.")] = False,
    archive: options.Archive = None,
    as_json: options.Json = False,
) -> None:
    """List the runs, newest first, and the copies."""
    folder = open_folder(None, must_exist=False)
    found, copies = workflow.find(folder, archive)
    relocator, warnings = Relocator(folder), found.problems + found.about_away

    def records(states: list[ArchivedState]) -> list[SessionRecord]:
        return [each.record for each in as_they_are_now(states, relocator)]

    if as_json:
        emit(
            runs=[{**run_json(run), "sessions": records(contents.sessions_of(run))} for run in found.runs],
            copies=[of_folder._asdict() for of_folder in copies],
            sessions=records(found.catalogue().sessions()),
            warnings=warnings,
        )
        return
    page = Page()
    if not found.runs and not copies:
        page.say("The archive has no runs yet. `retain apply` makes one.")
    elif sessions:
        session_table(page, as_they_are_now(found.catalogue().sessions(), relocator))
        if paths := sorted({path for of_folder in copies for path in of_folder.other_files}):
            page.heading("Other files that have a copy")
            page.table([(path,) for path in paths], "l")
        page.gap()
        page.say("`retain show SESSION` reads one.")
    else:
        if found.runs:
            page.table(list(map(_row, found.runs)), "llrrrl", ("Run", "Date", "Sessions", "Files", "Size", "State"))
        if copies:
            page.gap()
            page.table(list(map(_copies_row, copies)), "<lrrr", ("Copies from", "Date", "Sessions", "Files", "Size"))
        page.gap()
        page.say("`retain archive show RUN` gives a run's approval and sessions; --sessions lists them all.")
    page.warnings(warnings)
    page.show()


def _copies_row(copies: workflow.CopiesOfFolder) -> tuple[str, ...]:
    figures = f"{len(copies.sessions):,}", f"{copies.files:,}", units.size(copies.bytes)
    return f"{copies.host}:{copies.claude_dir}", units.day(copies.updated), *figures


def _row(run: Run) -> tuple[str, ...]:
    record = run.manifest
    size = units.size(sum(entry.size for entry in record.files))
    return (
        run.id,
        units.day(record.started),
        f"{len(contents.sessions_of(run)):,}",
        f"{len(record.files):,}",
        size,
        record.state,
    )
