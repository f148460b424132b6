"""`retain memory split`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.cli.ui import consent
from retain.cli.ui import options as o
from retain.cli.ui.page import GREEN, Page, emit, tell
from retain.errors import PARTIAL, UsageError
from retain.memory.split.compose import relative
from retain.system import units
from retain.workflows.memory import split as workflow
from retain.workflows.memory.split import Split, Undo
from retain.workflows.memory.stores import Stores, open_stores


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A Markdown file that loads whole.")],
    level: Annotated[
        int | None, typer.Option(min=1, max=6, metavar="N", help="Cut at headings down to this level: 2 is ##.")
    ] = None,
    groups: Annotated[
        Path | None, typer.Option(metavar="FILE", help='A TOML file of lines such as: deploy = ["Deploy", "Roll*"]')
    ] = None,
    into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The successors' folder. Default: beside the file.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring the original back, and remove its successors.")] = False,
    claude_dir: o.ClaudeDir = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Split an oversized file by heading. Its old name stays as a router."""
    if undo and (level or groups or into):
        raise UsageError("--undo takes no --level, --groups or --into. Give it the file alone.")
    home = open_stores(claude_dir)
    if undo:
        _undo(home, workflow.prepare_undo(home, file), yes, as_json)
    else:
        _split(home, workflow.prepare(home, file, level, groups, into), yes, as_json)


def _split(home: Stores, plan: Split, yes: bool, as_json: bool) -> None:
    consent.require(_preview(plan), "Split it? The original is kept for --undo.", yes=yes, as_json=as_json)
    record = workflow.carry_out(home, plan)
    files, moved = plan.layout.files, sum(map(len, plan.groups.values()))
    if as_json:
        emit(
            file=plan.file,
            store=plan.store,
            level=plan.level,
            size_before=len(plan.original),
            size_after=len(files[plan.file]),
            successors=[
                {"path": path, "size": len(files[path]), "sections": [section.heading.title for section in group]}
                for path, group in plan.groups.items()
            ],
            staying=[section.heading.title for section in plan.staying],
            record=record,
            warnings=plan.warnings,
        )
    else:
        tell(
            f"Split, and read back: {units.count(moved, 'section')} arrived verbatim. To bring the original back:\n"
            f"  {workflow.undo_command(plan.file)}"
        )


def _preview(plan: Split) -> Page:
    page, files = Page(), plan.layout.files
    page.raw(f"File       {plan.file}")
    page.facts([("Size", f"{units.size(len(plan.original))}, and {units.size(len(files[plan.file]))} as a router")])
    page.facts([("Cut at", f"headings down to level {plan.level}")])
    if plan.staying:
        page.facts([("Staying", units.some([section.heading.title for section in plan.staying], 12))])
    page.gap()
    rows = (
        (relative(path, plan.file.parent), units.size(len(files[path])), ", ".join(s.heading.title for s in group))
        for path, group in plan.groups.items()
    )
    page.table(rows, "<r>", ("Successor", "Size", "Sections"))
    page.heading("In their place")
    for line in plan.layout.table.rstrip().splitlines():
        page.raw(f"+{line}", GREEN)
    page.warnings(plan.warnings)
    return page


def _undo(home: Stores, plan: Undo, yes: bool, as_json: bool) -> None:
    page, removed = Page(), [path for path, data in plan.edits.items() if data is None]
    page.raw(f"File       {plan.file}")
    page.facts([("Original", f"{units.size(len(plan.record.original.encode()))}, from {units.when(plan.record.at)}")])
    page.facts([("Removed", units.some([relative(path, plan.file.parent) for path in removed], 12) or "nothing")])
    page.warnings(plan.warnings)
    consent.require(page, "Bring the original back?", yes=yes, as_json=as_json)
    workflow.undo(home, plan)
    if as_json:
        emit(file=plan.file, store=plan.store, removed=removed, kept=plan.kept, warnings=plan.warnings)
    else:
        kept = f" Copy your edits into it from {units.some([path.name for path in plan.kept])}." if plan.kept else ""
        tell(f"The original is back, byte for byte.{kept}")
    if plan.kept:
        raise typer.Exit(PARTIAL)
