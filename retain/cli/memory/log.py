"""`retain memory log`."""

from itertools import islice
from typing import Annotated

import typer

from retain.base.printable import printable
from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.cli.views import change_view
from retain.cli.views.step_view import show_step, step_json
from retain.memory import log as workflow
from retain.memory.reading import open_timeline

_USUAL_LIMIT = 20


def command(
    note: o.Note = None,
    pointer: Annotated[str | None, typer.Option(metavar="NAME", help="Only when this pointer came or went.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=o.MOST, metavar="N", help="Default: 20; all with --json.")
    ] = None,
    store: o.Store = None,
    instructions: o.Instructions = False,
    agent: o.Agent = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show what changed in a store, newest first."""
    stores = change_view.stores_in_any_case(claude_dir, agent, store)
    with open_timeline(stores, stores.store_or_instructions(store, instructions)) as timeline:
        file = timeline.name(note) if note else None
        target = timeline.name(pointer) if pointer else None
        steps = workflow.changes(timeline, file, target)
        if as_json:
            listed = [step_json(stores, timeline, step) for step in islice(steps, limit)]
            emit(store=timeline.store.path, snapshots=listed)
            return
        page, focus = Page(), target or file
        for step in islice(steps, limit or _USUAL_LIMIT):
            show_step(page, stores, timeline, step, focus)
        if not page.text:
            page.say(f"No recorded index points to {printable(focus)}.")
        elif next(steps, None):
            page.gap()
            page.say("There is more: --limit N shows it.")
        page.show()
