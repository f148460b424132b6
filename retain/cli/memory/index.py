"""`retain memory index`."""

from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import change_view
from retain.errors import UsageError
from retain.workflows.memory import index as workflow
from retain.workflows.memory.stores import open_stores


def command(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Generate the whole index, within the cap.")] = False,
    tiered: Annotated[bool, typer.Option("--tiered", help="Load a small tier, and write a full catalog.")] = False,
    lift: Annotated[
        bool, typer.Option("--lift", help="First write text that only the index holds into notes.")
    ] = False,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Mend the index from the notes, or generate it."""
    mode = _mode(rebuild, tiered)
    stores = open_stores(claude_dir)
    change, mended, _ = workflow.prepare(stores, stores.store(store), mode, lift)
    question = "Write this? A snapshot is taken first."
    keys, warnings = change_view.carry_out(Page(), stores, change, question, yes=yes, as_json=as_json)
    if as_json:
        lines = {"pointers_added": mended.added, "brought_back": mended.brought_back, "repaired": mended.repaired}
        emit(**keys, **lines, warnings=warnings)
    elif not change.effective:
        tell("Nothing to change in the index. `retain memory check` shows what else there is.")
    elif warnings:
        tell("Written. `retain memory log` has the old index.", warnings)
    else:
        tell("Written, and read back: no pointer is lost. `retain memory log` has the old index.")
    change_view.finish(warnings)


def _mode(rebuild: bool, tiered: bool) -> str:
    if rebuild and tiered:
        raise UsageError("Give --rebuild or --tiered, not both.")
    if tiered:
        return workflow.TIERED
    return workflow.REBUILD if rebuild else workflow.MEND
