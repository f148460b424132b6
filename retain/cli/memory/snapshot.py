"""`retain memory snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.errors import FAILED, PARTIAL
from retain.system import own_folders, units
from retain.workflows.memory import snapshot as workflow
from retain.workflows.memory.snapshot import Recorded
from retain.workflows.memory.stores import open_stores


def command(
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="Only this store. Default: all.")] = None,
    every: Annotated[bool, typer.Option("--all", help="With --accept: in every store.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Accept this store's loss, and end its alarm.")] = False,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Record every store in the history."""
    stores = open_stores(claude_dir)
    results = workflow.snapshot(stores, store, every, accept)
    if as_json:
        listed = [
            {"path": done.store, "snapshot": done.new.short if done.new else None, "alarm": done.alarm}
            for done in results
        ]
        warnings = [line for done in results for line in (*done.notices, *done.problems)]
        emit(history=own_folders.history_dir(), stores=listed, warnings=warnings)
    else:
        page = Page()
        new = [(done.new.short, str(done.store)) for done in results if done.new]
        page.table(new, "l<")
        did = "Accepted the loss in" if accept else "Recorded"
        page.say(f"{did} {units.count(len(new), 'store')}; {len(results) - len(new):,} unchanged.")
        page.warnings(workflow.warnings_of(stores, results))
        page.show()
    raise typer.Exit(_exit_code(results))


def _exit_code(results: list[Recorded]) -> int:
    if not any(done.problems for done in results):
        return 0
    something_is_recorded = any(done.new or not done.problems for done in results)
    return PARTIAL if something_is_recorded else FAILED
