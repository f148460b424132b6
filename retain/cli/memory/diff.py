"""`retain memory diff`."""

from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.cli.views import change_view
from retain.cli.views.step_view import show_step, step_json
from retain.workflows.memory import diff as workflow
from retain.workflows.memory.log import changes, open_timeline
from retain.workflows.memory.stores import open_stores


def command(
    note: o.Note = None,
    since: Annotated[str | None, typer.Option("--from", metavar="WHEN", help=o.WHEN)] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="WHEN", help="Default: now.")] = None,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show the latest change line by line, or all since some time."""
    home = open_stores(claude_dir)
    with open_timeline(home, home.store(store)) as line:
        step = (
            next(changes(line, note, None))
            if note and not (since or until)
            else workflow.difference(line, since, until)
        )
        only = line.name(note) if note else None
        names = [name for name in (*step.added, *step.changed, *step.removed) if only in (None, name)]
        lines = [
            text for n in names for text in change_view.diff_lines(n, line.data(step.old, n), line.data(step.new, n))
        ]
        if as_json:
            emit(store=line.store.path, **step_json(home, line, step), diff="\n".join(lines))
            return
        page = Page()
        show_step(page, home, line, step, only)
        page.gap()
        change_view.show_diff(page, lines or ["No difference."])
        page.show()
