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
from retain.system.printable import printable
from retain.workflows.memory import check as workflow
from retain.workflows.memory.stores import open_stores

# Errors are shown in full. Of the other findings of one rule, this many are shown, with this many characters each.
_MOST_FINDINGS = 10
_LONGEST_MESSAGE = 200
_COLOURS = {ERROR: RED, WARNING: YELLOW}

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
        if every:
            _show_every_store(page, reports)
        else:
            for report in reports:
                _show_store(page, report)
        page.show()
    raise typer.Exit(FAILED if any(report.fails(strict) for report in reports) else 0)


def _show_every_store(page: Page, reports: list[Report]) -> None:
    """The stores that have findings in full, and then a row for each of the others."""
    for report in reports:
        if report.findings:
            _show_store(page, report)
    clean = [report for report in reports if not report.findings]
    filled = [report for report in clean if report.index.store.files]
    page.heading(f"No findings: {units.count(len(clean), 'store')}, of which {len(clean) - len(filled)} empty")
    gauges(page, filled)


def _show_store(page: Page, report: Report) -> None:
    store = report.index.store
    page.gap()
    page.raw(f"Your instructions, in {store.path}" if store.are_instructions else str(store.path), BOLD)
    if not fs.exists(store.path) and not report.findings:
        page.say("This project has no store yet. --all checks every store, and --store DIR another.")
        page.say("If it had notes once, `retain memory rescue` looks for them in transcripts.")
        return
    if store.files and not store.are_instructions:
        notes = units.count(len(store.notes), "note")
        if report.index.elsewhere:
            notes += f", {len(report.index.elsewhere):,} listed elsewhere"
        page.say(notes, indent="  ")
        both_axes(page, report.gauge)
    for name, group in groupby(report.distinct, lambda finding: finding.rule):
        _show_rule(page, name, list(group), report.next_step(name))
    if not report.findings:
        page.say("No findings.", indent="  ")


def _show_rule(page: Page, name: str, found: list[Finding], next_step: str) -> None:
    rule = RULES[name]
    count = f" ({len(found):,})" if len(found) > 1 else ""
    page.gap()
    page.say(f"{rule.severity}: {rule.what}{count} [{name}]", _COLOURS.get(rule.severity, ""), hanging="  ")
    are_many_bare_names = len(found) > _MOST_FINDINGS and not any(finding.message for finding in found)
    if are_many_bare_names:
        page.say(", ".join(printable(finding.subject) for finding in found), indent="  ")
    else:
        shown = found if rule.severity == ERROR else found[:_MOST_FINDINGS]
        for finding in shown:
            page.say(_described(finding), indent="  ", hanging="  ")
        if len(shown) < len(found):
            page.say(f"and {len(found) - len(shown):,} more; --json lists all", indent="  ")
    if next_step:
        page.say(next_step, indent="  ")


def _described(finding: Finding) -> str:
    if finding.rule.startswith("store-") and finding.rule != "store-stranded":  # Its subject is the title above.
        return printable(finding.message)
    message = finding.message
    if finding.severity != ERROR and len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE] + "..."
    place = f"{finding.subject} (line {finding.line})" if finding.line else finding.subject
    return printable(f"{place}: {message}" if message else place)
