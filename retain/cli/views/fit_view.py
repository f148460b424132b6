"""What `memory index --fit` would do, on one screen."""

from retain.agents.claude import loader
from retain.base import units
from retain.cli.ui.page import Page, bar
from retain.memory.change.change import Change
from retain.memory.edit.note_entries import DISPLACED
from retain.memory.fit import moved_notes
from retain.memory.fit.fitting import Fitted
from retain.memory.fit.layout import Move
from retain.memory.index import gauge
from retain.memory.index.blocks import Kind
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.stores import Stores

_MOST_MOVES = 9


def show(page: Page, stores: Stores, change: Change, fitted: Fitted) -> None:
    page.raw(str(change.base.path))
    rows = []
    for when, store in (("Now", change.base), ("Afterwards", change.after)):
        full = gauge.measure(Index(store), stores.cap)
        size = f"{units.count(len(full.loaded.counted), 'line')}, {full.loaded.size:,} {loader.UNITS[full.cap.unit]}"
        rows.append((when, bar(full.share, frame=True), f"{full.share:.0%}", size))
    page.table(rows, "llrl")
    page.gap()
    moves = [(_title(move), _how_much(move), name) for move, name in fitted.moves]
    if moves:
        page.table(moves[:_MOST_MOVES], ">l>", ("This moves, word for word", "", "Into"))
    if len(moves) > _MOST_MOVES:
        page.say(f"and {len(moves) - _MOST_MOVES:,} more", indent="  ")
    page.gap()
    if fitted.set_aside:
        page.say(f"Set aside in {DISPLACED}: {units.count(fitted.set_aside, 'line')} to notes that are gone.")
    if fitted.is_tiered:
        page.say(f"There are too many notes to name them all. {CATALOG} lists each, and the index says so.")
    else:
        page.say("Every pointer loads.")
    page.say("--diff shows each line, and --keep HEADING holds a section in place.")


def as_json(fitted: Fitted) -> dict[str, object]:
    moved = [
        {"sections": [section.title for section in move.sections], "note": name, "whole": move.is_whole}
        for move, name in fitted.moves
    ]
    return {"moved": moved, "set_aside": fitted.set_aside, "tiered": fitted.is_tiered}


def _title(move: Move) -> str:
    return moved_notes.title_of(move.sections[0], 60)


def _how_much(move: Move) -> str:
    if len(move.sections) > 1:
        return f"and {len(move.sections) - 1:,} more"
    lines = sum(len(block.lines) for block in move.blocks if block.kind is Kind.TEXT)
    return "all" if move.is_whole else units.count(lines, "line")
