"""`retain memory log` and `diff`."""

from itertools import islice
from typing import Annotated

import typer

from retain.agents.claude import loader
from retain.agents.claude.paths import INDEX
from retain.cli import change_view
from retain.cli import options as o
from retain.cli.page import BOLD, Page, emit
from retain.memory.history.timeline import Step, Timeline
from retain.system import units
from retain.workflows import revisiting
from retain.workflows.stores import Stores, open_stores


def _facts(home: Stores, line: Timeline, step: Step) -> dict[str, object]:
    meta = step.new.snapshot.meta if step.new.snapshot else None
    loaded = loader.load(line.data(step.new, INDEX), loader.Cap(*home.settings.cap))
    return {
        "snapshot": step.new.snapshot and step.new.snapshot.short,
        "at": meta and meta.at,
        "reason": meta and meta.reason,
        "session": meta and meta.session,
        "alarm": bool(meta and meta.alarm),
        "added": step.added,
        "changed": step.changed,
        "removed": step.removed,
        "pointers_gained": step.pointers[0],
        "pointers_lost": step.pointers[1],
        "index": {"lines": len(loaded.counted), "size": loaded.size},
    }


def _show(page: Page, home: Stores, line: Timeline, step: Step, focus: str | None) -> None:
    taken = step.new.snapshot
    page.gap()
    page.raw(
        f"{taken.short}  {units.iso(taken.meta.at)}  {taken.meta.reason}" if taken else "Now, not yet recorded", BOLD
    )
    if taken and taken.meta.session:
        page.raw(f"  first seen in session {taken.meta.session}")
    labels = ("added", "changed", "removed", "pointers gained", "pointers lost")
    for label, names in zip(labels, (step.added, step.changed, step.removed, *step.pointers), strict=True):
        if names:
            page.say(
                f"{label}: {units.some(sorted(names, key=lambda name: name != focus), 8)}", indent="  ", hanging="  "
            )
    loaded = loader.load(line.data(step.new, INDEX), loader.Cap(*home.settings.cap))
    page.raw(
        f"  index: {units.count(len(loaded.counted), 'line')}, size {loaded.size:,}"
        + ("; alarm raised" if taken and taken.meta.alarm else "")
    )


def log(
    note: o.Note = None,
    pointer: Annotated[str | None, typer.Option(metavar="NAME", help="Only when this pointer came or went.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: 20; all with --json.")] = None,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show what changed in a store, newest first."""
    home = open_stores(claude_dir)
    with revisiting.timeline(home, home.store(store)) as line:
        steps = revisiting.log(line, note, pointer)
        if as_json:
            emit(store=line.store.path, snapshots=[_facts(home, line, step) for step in islice(steps, limit)])
            return
        page, focus = Page(), line.name(text) if (text := pointer or note) else None
        for step in islice(steps, limit or 20):
            _show(page, home, line, step, focus)
        if not page.text:
            page.say(f"No recorded index points to {focus}.")
        elif next(steps, None):
            page.gap()
            page.say("There is more: --limit N shows it.")
        page.show()


def diff(
    note: o.Note = None,
    since: Annotated[str | None, typer.Option("--from", metavar="WHEN", help=o.WHEN)] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="WHEN", help="Default: now.")] = None,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show the latest change line by line, or all since some time."""
    home = open_stores(claude_dir)
    with revisiting.timeline(home, home.store(store)) as line:
        step = (
            next(revisiting.log(line, note, None))
            if note and not (since or until)
            else revisiting.diff(line, since, until)
        )
        only = line.name(note) if note else None
        names = [name for name in (*step.added, *step.changed, *step.removed) if only in (None, name)]
        lines = [
            text for n in names for text in change_view.diff_lines(n, line.data(step.old, n), line.data(step.new, n))
        ]
        if as_json:
            emit(store=line.store.path, **_facts(home, line, step), diff="\n".join(lines))
            return
        page = Page()
        _show(page, home, line, step, only)
        page.gap()
        change_view.show_diff(page, lines or ["No difference."])
        page.show()
