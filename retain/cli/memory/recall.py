"""`retain memory recall`."""

from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import BOLD, Page, emit
from retain.workflows.memory import recall as workflow
from retain.workflows.memory.stores import open_stores


def command(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="A question, some words or an identifier.")],
    store: o.Store = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Show at most this many notes.")] = 10,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Find the notes that bear on a text, retired ones too. Changes nothing."""
    home = open_stores(claude_dir)
    path = home.store(store, must_exist=bool(store))
    found = workflow.recall(home, path, " ".join(text), limit)
    if as_json:
        results = [
            {"note": note.note, "path": note.path, "retired": note.retired, "cue": note.cue, "score": note.score}
            for note in found
        ]
        emit(store=path, results=results)
        return
    page = Page()
    if found:
        page.raw(str(path))
        page.gap()
    else:
        page.say(f"No note in {path} has any of these words." if path.is_dir() else f"There is no store {path} yet.")
    for note in found:
        page.raw(note.note + " (retired)" * note.retired, BOLD)
        page.say(note.cue.removeprefix("- "), indent="  ")
    page.show()
