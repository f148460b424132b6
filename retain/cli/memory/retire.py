"""`retain memory retire`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import change_view
from retain.errors import UsageError
from retain.memory.edit import open_items
from retain.system import units
from retain.workflows.memory import retire as workflow
from retain.workflows.memory.retire import RetireRequest
from retain.workflows.memory.stores import open_stores


def command(
    notes: Annotated[list[str] | None, typer.Argument(metavar="NOTE...", help="By name.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. It goes into the note's header.")] = None,
    lift_into: Annotated[str | None, typer.Option(metavar="NOTE", help="Copy what may be live into this note.")] = None,
    into: Annotated[str | None, typer.Option(metavar="NOTE", help="Merge into this note.")] = None,
    to_skill: Annotated[bool, typer.Option("--to-skill", help="Make a skill of each.")] = False,
    to_repo: Annotated[Path | None, typer.Option(metavar="PATH", help="Write it as this new file.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring the notes back. Default: the last ones.")] = False,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Move notes and their lines to the store's retired/ folder."""
    home, request = open_stores(claude_dir), RetireRequest(notes or [], reason, into, lift_into, to_skill, to_repo)
    if undo and any(request[2:]):
        raise UsageError("--undo takes only the names of notes.")
    path, page = home.store(store), Page()
    job = workflow.prepare_undo(home, path, request.names) if undo else workflow.prepare(home, path, request)
    names = [change.subjects[0] for change in job.changes]
    for name in names:
        if live := [remain for remain in job.live if remain.note == name]:
            page.heading(f"May still be live in {name}")
        for remain in live:
            page.say(f"{remain.kind}: {remain.text}", indent="  ", hanging="  ")
    if any(remain.kind != open_items.LINK for remain in job.live) and not (lift_into or into):
        page.say("--lift-into NOTE copies these into a note that stays.")
    page.gap()
    for target in job.outside:
        page.raw(f"{'Take away' if undo else 'New file':<11}{target}")
    question = f"{'Bring back' if undo else 'Retire'} {units.count(len(names), 'note')}? A snapshot is taken first."
    around = nullcontext() if undo else workflow.writing_outside(job.outside)
    answer = change_view.carry_out(page, home, job.changes, question, yes=yes, as_json=as_json, around=around)
    warnings = workflow.take_away(job.outside) if undo else []
    if as_json:
        emit(**answer, notes=names, live=[r._asdict() for r in job.live], outside=list(job.outside), warnings=warnings)
    elif undo:
        tell(f"Brought back {units.some(names)}.", warnings)
    else:
        tell(f"Retired {units.some(names)}. To undo:\n  {home.command('retire', path, *names, '--undo')}")
