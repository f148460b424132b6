"""`retain archive verify`."""

import os
from typing import Annotated

import typer

from retain.archive import contents
from retain.archive.copies import stored
from retain.archive.verify import DAMAGED
from retain.base import units
from retain.base.errors import FAILED, INTERRUPTED, PARTIAL
from retain.cli.ui import options, progress
from retain.cli.ui.page import RED, Page, emit
from retain.housekeeping import verify as workflow
from retain.sessions.agent_folder import open_folder


def command(
    name: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: every run and copy.")] = None,
    archive: options.Archive = None,
    as_json: options.Json = False,
) -> None:
    """Check every stored file against its hash."""
    found = contents.find(open_folder(None, must_exist=False), archive, name)
    entries = [entry for run in found.runs for entry in run.manifest.files]
    entries += [entry for copy in found.copies for entry in copy.record.files]
    size = sum(entry.size for entry in entries)
    with progress.working("Verifying", size) as (stop, advance):
        faults = workflow.check(found, stop, advance)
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
            ok=sound,
            runs=len(found.runs),
            copies=len(found.copies),
            files=len(entries),
            problems=problems,
            warnings=found.problems + unfinished + found.about_away,
            away=[archive.root for archive in found.away],
        )
    else:
        page = Page()
        for fault in faults:
            page.raw(f"{fault.kind}: {fault.path} ({fault.why})", RED)
        files, runs = units.count(len(entries), "file"), units.count(len(found.runs), "run")
        checked = f"Checked {files} ({units.size(size)}) in {runs}"
        if found.copies:
            checked += f" and {units.count(len(found.copies), 'copy', 'copies')}"
        if sound:
            page.say(f"{checked}: all whole.")
        else:
            count = units.count(len(faults) + len(found.problems), "problem")
            page.say(f"{checked}: {count}. The other files are whole, and can be restored.")
        if any(fault.kind == DAMAGED and f"{os.sep}{stored.FOLDER}{os.sep}" in fault.path for fault in faults):
            page.say("If a damaged copy's source is still in place on this machine, the next copy writes it anew.")
        page.warnings(found.problems + unfinished + found.about_away)
        page.show()
    if not sound:
        raise typer.Exit(FAILED)
    raise typer.Exit(PARTIAL if found.away else 0)
