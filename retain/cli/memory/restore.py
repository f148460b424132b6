"""`retain memory restore`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import change_view
from retain.system import units
from retain.workflows.memory import restore as workflow
from retain.workflows.memory.restore import RestoreRequest
from retain.workflows.memory.stores import open_stores


def command(
    note: o.Note = None,
    snapshot: Annotated[str | None, typer.Argument(metavar="[SNAPSHOT]", help="The same as --at.")] = None,
    at: Annotated[str | None, typer.Option(metavar="WHEN", help=o.WHEN)] = None,
    archive: Annotated[Path | None, typer.Option("--from", metavar="ARCHIVE", help="Read its mirror.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Reverse the last restore.")] = False,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Bring back what is missing, one note, or the store as it was."""
    stores, request = open_stores(claude_dir), RestoreRequest(note, at or snapshot)
    path = stores.store(store)
    if undo:
        change, staying = workflow.prepare_undo(stores, path, request)
    else:
        change, staying = workflow.prepare(stores, path, request, archive), []
    question = f"Write {units.count(len(change.effective), 'file')}? Notes written since stay."
    keys, interference = change_view.carry_out(Page(), stores, change, question, yes=yes, as_json=as_json)
    warnings = staying + interference
    if as_json:
        emit(**keys, warnings=warnings)
    elif staying and not change.effective:
        tell("Nothing was undone.", warnings)
    elif not change.effective:
        tell("Nothing to restore: the store has all of that. For an earlier version, see `retain memory log`.")
    elif undo:
        tell("Undone.", warnings)
    else:
        tell(f"Restored, and read back. To undo:\n  {stores.command('restore', path, '--undo')}", warnings)
    change_view.finish(interference)
