"""`retain memory check`."""

from itertools import groupby
from typing import Annotated

import typer

from retain.cli.ui import options as o
from retain.cli.ui.page import BOLD, RED, YELLOW, Page, emit
from retain.cli.views.gauge_view import both_axes, gauges, report_json
from retain.config import Checks
from retain.errors import FAILED
from retain.memory.check.rules import ERROR, RULES, WARNING, Finding
from retain.memory.check.run import Report
from retain.system import fs, units
from retain.workflows.memory import check as workflow
from retain.workflows.memory.stores import open_stores

_MOST = 10
_LONGEST = 200
Rules = Annotated[list[str] | None, typer.Option(metavar="RULE", help="A rule, or `all`. May be repeated.")]


def command(
    store: o.Store = None,
    every: o.AllStores = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    enable: Rules = None,
    disable: Rules = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Check the index against the loader's cap and the notes. Changes nothing."""
    rules = Checks(tuple(enable or ()), tuple(disable or ()))
    reports = workflow.check_chosen(open_stores(claude_dir), store, every, rules)
    if as_json:
        emit(stores=[report_json(report) for report in reports])
    else:
        page = Page()
        quiet = [report for report in reports if every and not report.findings]
        for report in reports:
            if report.findings or not every:
                _render(page, report)
        if every:
            filled = [report for report in quiet if report.listing.store.files]
            page.heading(f"No findings: {units.count(len(quiet), 'store')}, of which {len(quiet) - len(filled)} empty")
            gauges(page, filled)
        page.show()
    raise typer.Exit(FAILED if any(report.fails(strict) for report in reports) else 0)


def _render(page: Page, report: Report) -> None:
    store, elsewhere = report.listing.store, len(report.listing.elsewhere)
    page.gap()
    page.raw(str(store.path), BOLD)
    if not fs.exists(store.path) and not report.findings:
        page.say("This project has no store yet. --all checks every store, and --store DIR another.")
        return
    if store.files:
        page.say(
            units.count(len(store.notes), "note") + (f", {elsewhere:,} listed elsewhere" if elsewhere else ""),
            indent="  ",
        )
        both_axes(page, report.gauge)
    for name, group in groupby(report.distinct, lambda finding: finding.rule):
        _group(page, name, list(group))
    if not report.findings:
        page.say("No findings.", indent="  ")


def _group(page: Page, name: str, found: list[Finding]) -> None:
    rule = RULES[name]
    page.gap()
    title = f"{rule.severity}: {rule.what}{f' ({len(found):,})' * (len(found) > 1)} [{name}]"
    page.say(title, {ERROR: RED, WARNING: YELLOW}.get(rule.severity, ""), hanging="  ")
    if len(found) > _MOST and not any(finding.message for finding in found):
        page.say(", ".join(finding.subject for finding in found), indent="  ")
    else:
        for finding in found if rule.severity == ERROR else found[:_MOST]:
            is_long = len(finding.message) > _LONGEST and rule.severity != ERROR
            message = finding.message[:_LONGEST] + "..." if is_long else finding.message
            place = finding.subject + (f" (line {finding.line})" if finding.line else "")
            is_store = name.startswith("store-") and name != "store-stranded"  # its path is the title above
            page.say(message if is_store else f"{place}: {message}" if message else place, indent="  ", hanging="  ")
        if len(found) > _MOST and rule.severity != ERROR:
            page.say(f"and {len(found) - _MOST:,} more; --json lists all", indent="  ")
    if rule.step:
        page.say(rule.step, indent="  ")
