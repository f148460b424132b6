"""How full an index is, for people and as JSON."""

from retain.agents.claude import loader
from retain.cli.ui.page import Page, bar
from retain.memory.check.run import Report
from retain.memory.index.gauge import Gauge
from retain.system import units


def gauge_json(gauge: Gauge) -> dict[str, object]:
    return {
        "lines": len(gauge.loaded.counted),
        "size": gauge.loaded.size,
        "last_line_loaded": gauge.loaded.last_line,
        "lines_loaded": len(gauge.loaded.kept),
        "max_lines": gauge.cap.lines,
        "max_size": gauge.cap.size,
        "unit": gauge.cap.unit,
        "binds": gauge.binds,
        "headroom_entries": gauge.headroom,
        "not_loaded": gauge.not_loaded,
    }


def report_json(report: Report) -> dict[str, object]:
    return {
        "path": report.listing.store.path,
        "notes": len(report.listing.store.notes),
        "index": gauge_json(report.gauge),
        "listed_elsewhere": report.listing.elsewhere,
        "findings": [{**finding._asdict(), "severity": finding.severity} for finding in report.findings],
    }


def gauges(page: Page, reports: list[Report]) -> None:
    """One row for each store."""
    rows = []
    for report in reports:
        path, share = report.listing.store.path, report.gauge.share
        worst = report.findings[0].rule if report.findings else ""
        name = path.parent.name if path.name == "memory" else str(path)
        rows.append((name, f"{len(report.listing.store.notes):,}", bar(share, 10, frame=True), f"{share:.0%}", worst))
    page.table(rows, "<rlrl", ("Store", "Notes", "Index", "", "") if rows else ())


def both_axes(page: Page, gauge: Gauge) -> None:
    figures = {
        "lines": f"{len(gauge.loaded.counted):,} of {gauge.cap.lines:,}",
        "size": f"{gauge.loaded.size:,} of {gauge.cap.size:,} {loader.UNITS[gauge.cap.unit]}",
    }
    page.table(
        [
            (axis, bar(share, frame=True), f"{share:.0%}", figures[axis] + (" (binds)" if axis == gauge.binds else ""))
            for axis, share in gauge.shares.items()
        ],
        "llrl",
    )
    if gauge.loaded.is_whole:
        page.say(f"Room for about {units.count(gauge.headroom, 'more entry', 'more entries')}.", indent="  ")
