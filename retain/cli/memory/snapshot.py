"""`retain memory snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit
from retain.errors import FAILED, PARTIAL
from retain.system import own_folders, units
from retain.workflows.memory import snapshot as workflow
from retain.workflows.memory.stores import open_stores


def command(
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="Only this store. Default: all.")] = None,
    every: Annotated[bool, typer.Option("--all", help="With --accept: in every store.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Accept this store's loss, and end its alarm.")] = False,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Record every store in the history."""
    home = open_stores(claude_dir)
    stores = (
        home.to_accept(store, every)
        if accept
        else [home.store(store, must_exist=True)]
        if store
        else home.every_store()
    )
    results = workflow.take_snapshots(home, stores, "accept" if accept else "snapshot", accept=accept)
    problems = [problem for done in results for problem in done.problems]
    if as_json:
        listed = [
            {"path": done.store, "snapshot": done.new and done.new.short, "alarm": done.alarm} for done in results
        ]
        emit(history=own_folders.history_dir(), stores=listed, warnings=problems)
    else:
        page, new = Page(), [(done.new.short, str(done.store)) for done in results if done.new]
        page.table(new, "l<")
        did = "Accepted the loss in" if accept else "Recorded"
        page.say(f"{did} {units.count(len(new), 'store')}; {len(results) - len(new):,} unchanged.")
        alarms = [
            f"{done.store} has lost most of its notes:\n  {home.command('restore', done.store)}"
            for done in results
            if done.alarm
        ]
        page.warnings(alarms + problems)
        page.show()
    raise typer.Exit(
        0 if not problems else PARTIAL if any(done.new or not done.problems for done in results) else FAILED
    )
