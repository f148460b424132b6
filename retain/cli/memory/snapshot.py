"""`retain memory snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.base import own_folders, units
from retain.base.errors import FAILED, PARTIAL
from retain.cli.ui import options as o
from retain.cli.ui import progress
from retain.cli.ui.page import Page, emit
from retain.memory import snapshot as workflow
from retain.memory.snapshot import Recorded, SnapshotRequest, Snapshots
from retain.memory.stores import installed_beside, open_stores_in_any_case


def command(
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="Only this store. Default: all.")] = None,
    every: Annotated[bool, typer.Option("--all", help="With --accept: in every store.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Accept this store's loss, and end its alarm.")] = False,
    instructions: o.Instructions = False,
    thorough: Annotated[bool, typer.Option("--thorough", help="Also look through every earlier snapshot.")] = False,
    accept_damage: Annotated[
        bool, typer.Option("--accept-damage", help="Stop reporting what the history has lost for good.")
    ] = False,
    agent: o.Agent = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Record every store and your instructions, and mend the history."""
    stores = open_stores_in_any_case(claude_dir, agent, store)
    with progress.waiting("Recording"):
        done = workflow.snapshot(stores, SnapshotRequest(store, instructions, every, accept, thorough, accept_damage))
    alarms = workflow.warnings_of(stores, done.recorded)
    # A plain snapshot is of all knowledge. An acceptance is only ever of what was named.
    is_plain = not (agent or store or instructions or accept)
    others = installed_beside(stores) if is_plain else []
    for other in others:
        more = workflow.snapshot(other, SnapshotRequest()).recorded
        done.recorded.extend(each for each in more if each.new or each.problems or each.store != other.claude_dir)
        alarms += workflow.warnings_of(other, more)
    of_stores = [each for each in done.recorded if each.store != stores.claude_dir]
    of_instructions = next((each for each in done.recorded if each.store == stores.claude_dir), None)
    about_the_history = done.remarks + done.problems
    if as_json:
        emit(
            history=own_folders.history_dir(),
            stores=list(map(_as_json, of_stores)),
            instructions=_as_json(of_instructions) if of_instructions else None,
            warnings=[line for each in done.recorded for line in (*each.notices, *each.problems)] + about_the_history,
        )
    else:
        page = Page()
        page.table([(each.new.short, str(each.store)) for each in done.recorded if each.new], "l<")
        new = sum(1 for each in of_stores if each.new)
        did = "Accepted the loss in" if accept else "Recorded"
        also = " and your instructions" if of_instructions and of_instructions.new else ""
        page.say(f"{did} {units.count(new, 'store')}{also}; {len(of_stores) - new:,} unchanged.")
        page.warnings(alarms + about_the_history)
        page.show()
    raise typer.Exit(_exit_code(of_stores or done.recorded, done))


def _as_json(done: Recorded) -> dict[str, object]:
    snapshot = done.new.short if done.new else None
    return {"path": done.store, "snapshot": snapshot, "alarm": done.lost.alarm, "lost": sorted(done.lost.lost)}


def _exit_code(results: list[Recorded], done: Snapshots) -> int:
    if not done.problems and not any(each.problems for each in done.recorded):
        return 0
    something_is_recorded = any(each.new or not each.problems for each in results)
    return PARTIAL if something_is_recorded else FAILED
