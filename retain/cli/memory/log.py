"""`retain memory log`."""

from itertools import islice
from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.cli.views.step_view import show_step, step_json
from retain.workflows.memory import log as workflow
from retain.workflows.memory.stores import open_stores


def command(
    note: o.Note = None,
    pointer: Annotated[str | None, typer.Option(metavar="NAME", help="Only when this pointer came or went.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: 20; all with --json.")] = None,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show what changed in a store, newest first."""
    home = open_stores(claude_dir)
    with workflow.open_timeline(home, home.store(store)) as line:
        steps = workflow.changes(line, note, pointer)
        if as_json:
            emit(store=line.store.path, snapshots=[step_json(home, line, step) for step in islice(steps, limit)])
            return
        page, focus = Page(), line.name(text) if (text := pointer or note) else None
        for step in islice(steps, limit or 20):
            show_step(page, home, line, step, focus)
        if not page.text:
            page.say(f"No recorded index points to {focus}.")
        elif next(steps, None):
            page.gap()
            page.say("There is more: --limit N shows it.")
        page.show()
