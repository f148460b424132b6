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
    home, wish = open_stores(claude_dir), RestoreRequest(note, at or snapshot)
    path = home.store(store)
    change = workflow.undoing(home, path, wish) if undo else workflow.restoration(home, path, wish, archive)
    question = f"Write {units.count(len(change.real), 'file')}? Notes written since stay."
    answer = change_view.carry_out(Page(), home, [change], question, yes=yes, as_json=as_json)
    if as_json:
        emit(**answer)
    elif not change.real:
        tell("Nothing to restore: the store has all of that. For an earlier version, see `retain memory log`.")
    else:
        tell("Undone." if undo else f"Restored, and read back. To undo:\n  {home.command('restore', path, '--undo')}")
