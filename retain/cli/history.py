"""`retain memory snapshot`, `log`, `diff` and `restore`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from retain import folders, units
from retain.claude import loader
from retain.claude.paths import INDEX
from retain.cli import options as o
from retain.cli.page import BOLD, Page, emit, tell
from retain.errors import FAILED, PARTIAL
from retain.memory.timeline import Step, Timeline
from retain.workflows import recording, revisiting
from retain.workflows.revisiting import Wish
from retain.workflows.stores import Home, open_home

Note = Annotated[str | None, typer.Argument(metavar="[NOTE]", help="One note, or MEMORY.md.")]
_WHEN = "A snapshot's id, a date, or an age such as 2d."


def snapshot(
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="Only this store. Default: all.")] = None,
    every: Annotated[bool, typer.Option("--all", help="With --accept: in every store.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Accept this store's loss, and end its alarm.")] = False,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Record every store in the history."""
    home = open_home(claude_dir)
    stores = (
        home.to_accept(store, every)
        if accept
        else [home.store(store, must_exist=True)]
        if store
        else home.every_store()
    )
    results = recording.snapshot(home, stores, "accept" if accept else "snapshot", accept=accept)
    problems = [problem for done in results for problem in done.problems]
    if as_json:
        listed = [
            {"path": done.store, "snapshot": done.new and done.new.short, "alarm": done.alarm} for done in results
        ]
        emit(history=folders.history_dir(), stores=listed, warnings=problems)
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


def _facts(home: Home, line: Timeline, step: Step) -> dict[str, object]:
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


def _show(page: Page, home: Home, line: Timeline, step: Step, focus: str | None) -> None:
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
        + "; alarm raised" * bool(taken and taken.meta.alarm)
    )


def log(
    note: Note = None,
    pointer: Annotated[str | None, typer.Option(metavar="NAME", help="Only when this pointer came or went.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: 20; all with --json.")] = None,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show what changed in a store, newest first."""
    home = open_home(claude_dir)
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
    note: Note = None,
    since: Annotated[str | None, typer.Option("--from", metavar="WHEN", help=_WHEN)] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="WHEN", help="Default: now.")] = None,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Show the latest change line by line, or all since some time."""
    from retain.cli import change_view

    home = open_home(claude_dir)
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


def restore(
    note: Note = None,
    snapshot: Annotated[str | None, typer.Argument(metavar="[SNAPSHOT]", help="The same as --at.")] = None,
    at: Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)] = None,
    archive: Annotated[Path | None, typer.Option("--from", metavar="ARCHIVE", help="Read its mirror.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Reverse the last restore.")] = False,
    store: o.Store = None,
    claude_dir: o.ClaudeDir = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Bring back what is missing, one note, or the store as it was."""
    from retain.cli import change_view

    home, wish = open_home(claude_dir), Wish(note, at or snapshot)
    path = home.store(store)
    change = revisiting.undoing(home, path, wish) if undo else revisiting.restoration(home, path, wish, archive)
    question = f"Write {units.count(len(change.real), 'file')}? Notes written since stay."
    answer = change_view.carry_out(Page(), home, [change], question, yes=yes, as_json=as_json)
    if as_json:
        emit(**answer)
    elif not change.real:
        tell("Nothing to restore: the store has all of that. For an earlier version, see `retain memory log`.")
    else:
        tell("Undone." if undo else f"Restored, and read back. To undo:\n  {home.command('restore', path, '--undo')}")
