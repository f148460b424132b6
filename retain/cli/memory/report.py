"""`retain memory report`."""

from retain.cli.ui import options as o
from retain.cli.ui.page import BOLD, Page, bar, emit
from retain.cli.views import gauge_view
from retain.memory.notes import kinds
from retain.system import units
from retain.workflows.memory import report as workflow
from retain.workflows.memory.report import IndexReport
from retain.workflows.memory.stores import open_stores

_ROWS = 12
_MOVES = {
    kinds.FINISHED: ("Retire finished work", "--reason TEXT"),
    kinds.PROCEDURE: ("Turn procedures into skills", "--to-skill"),
    kinds.CODE: ("Put facts about the code in the repository", "--to-repo PATH"),
}


def command(store: o.Store = None, claude_dir: o.ClaudeDir = None, as_json: o.Json = False) -> None:
    """Show what fills the index, and what could go elsewhere."""
    home = open_stores(claude_dir)
    path = home.store(store)
    seen = workflow.report(home, path)
    if as_json:
        emit(
            store=path,
            index=gauge_view.gauge_json(seen.gauge),
            kinds=[
                {"kind": kind, "entries": len(s.notes), "bytes": round(s.bytes), "notes": s.notes, "guessed": s.guessed}
                for kind, s in seen.kinds.items()
            ],
            history=[point._asdict() for point in seen.growth.points],
            days_left=seen.growth.days_left,
            sawtooth=seen.growth.trims,
            duplicates=seen.duplicates,
            stale_descriptions=seen.stale_descriptions,
        )
        return
    page = Page()
    page.raw(str(path), BOLD)
    gauge_view.both_axes(page, seen.gauge)
    page.gap()
    rows = [
        (kinds.HEADINGS[k], f"{len(s.notes):,}", f"{len(s.guessed):,}", f"{s.bytes:,.0f}")
        for k, s in seen.kinds.items()
    ]
    page.table(rows, "lrrr", ("Kind", "Entries", "Guessed", "Bytes"))
    _growth(page, seen)
    for kind, (advice, flag) in _MOVES.items():
        if (share := seen.kinds[kind]).notes:
            page.heading(f"{advice}: frees {units.count(round(share.lines), 'line')}, {share.bytes:,.0f} bytes")
            guessed = set(share.guessed)
            page.say(
                units.some([name + (" (a guess)" if name in guessed else "") for name in share.notes]), indent="  "
            )
            page.raw(f"  retain memory retire NOTE {flag}")
    if seen.duplicates:
        page.heading("Notes that look like duplicates")
        page.say(units.some([f"{one} and {other}" for one, other in seen.duplicates]), indent="  ")
        page.raw("  retain memory retire NOTE --into OTHER")
    if seen.stale_descriptions:
        page.heading("Notes that changed while their description did not")
        page.say(units.some(seen.stale_descriptions, 10), indent="  ")
    page.show()


def _growth(page: Page, seen: IndexReport) -> None:
    points, left, trims = seen.growth
    cap = seen.gauge.cap
    page.heading("Size of the index")
    daily = list({units.day(point.at): point for point in points}.values())
    shown = points if len(points) <= _ROWS else daily[:: -(len(daily) // _ROWS + 1)][::-1]
    rows = [
        (
            units.when(p.at),
            bar(max(p.size / cap.size, p.lines / cap.lines), frame=True),
            f"{p.size:,}",
            units.count(p.lines, "line"),
        )
        for p in shown
    ]
    page.table(dict.fromkeys(rows), "llrr")
    if left is None:
        page.say("No forecast: the history shows no growth over a day or more. The hooks record it.", indent="  ")
    else:
        page.say(
            f"At the last month's pace, the cap is {units.count(left, 'day')} away."
            if left
            else "It is at the cap now.",
            indent="  ",
        )
    if trims:
        page.say(
            f"A sawtooth: {units.count(len(trims), 'trim')} kept every entry, the last on {units.day(trims[-1])}. "
            "That buys days. Fewer entries, or `retain memory index --tiered`, buys more.",
            indent="  ",
        )
