"""`retain context`."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from retain.base import fs, units
from retain.base.printable import printable
from retain.cli.ui import options
from retain.cli.ui.page import RED, YELLOW, Page, emit
from retain.protect import context as workflow
from retain.protect.context import Context

_MOST_OF_A_REASON = 5


def command(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where the session starts. Default: the current folder.")
    ] = None,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    as_json: options.Json = False,
) -> None:
    """List all that a session loads at its start."""
    seen = workflow.context(folder or Path(), claude_dir, agent)
    if as_json:
        emit(
            folder=seen.folder,
            files=[
                {key: getattr(source, key) for key in ("path", "size", "kind", "loaded_size", "imported_by")}
                for source in seen.loaded
            ],
            loaded_size=sum(source.loaded_size for source in seen.loaded),
            not_loaded=[{"path": item.path, "reason": item.reason} for item in seen.skipped],
            findings=[finding._asdict() for finding in seen.findings],
        )
        return
    page = Page()
    _loaded(page, seen)
    _skipped(page, seen)
    page.heading(units.count(len(seen.findings), "finding") if seen.findings else "No findings.")
    for finding in seen.findings:
        line = f"{finding.severity} {finding.rule}: {printable(_short(finding.subject, seen.folder))}"
        page.say(line, RED if finding.severity == "error" else YELLOW, indent="  ", hanging="  ")
        page.say(printable(finding.message), indent="    ")
    page.show()


def _loaded(page: Page, seen: Context) -> None:
    start = f"A session in {printable(str(seen.folder))} loads"
    if not seen.loaded:
        page.say(f"{start} no instructions, index or descriptions.")
        return
    page.heading(f"{start} {units.size(sum(source.loaded_size for source in seen.loaded))}")
    depths: dict[Path | None, int] = {}
    rows = []
    for source in seen.loaded:
        depth = depths[source.imported_by] + 1 if source.imported_by in depths else 0
        depths[source.path] = depth
        name = "  " * depth + _short(source.path, seen.folder)
        rows.append((name, source.kind, units.size(source.size), units.size(source.loaded_size)))
    page.table(rows, "<lrr", ("File", "Kind", "Size", "Loads"))
    if any(source.kind in ("skill", "command", "agent") for source in seen.loaded):
        page.say("Of a skill, a command or an agent, only the description is counted.")


def _skipped(page: Page, seen: Context) -> None:
    if not seen.skipped:
        return
    page.heading("Not loaded at the start")
    rows = []
    for reason, count in Counter(item.reason for item in seen.skipped).items():
        names = [_short(item.path, seen.folder) for item in seen.skipped if item.reason == reason]
        if count > _MOST_OF_A_REASON + 1:
            names[_MOST_OF_A_REASON:] = [f"{count - _MOST_OF_A_REASON:,} more (--json lists them)"]
        rows += [(name, reason) for name in names]
    page.table(rows, "<l")


def _short(path: Path, folder: Path) -> str:
    home = fs.real("~")
    if path.is_relative_to(folder):
        return str(path.relative_to(folder))
    return f"~{os.sep}{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
