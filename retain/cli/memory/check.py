"""`retain memory check`."""

from typing import Annotated

import typer

from retain.base.config import Checks
from retain.base.errors import FAILED
from retain.cli.ui import options as o
from retain.cli.ui import progress
from retain.cli.ui.page import Page, emit
from retain.cli.views import check_view
from retain.cli.views.gauge_view import report_json
from retain.memory.check import advice
from retain.memory.check import command as workflow
from retain.memory.stores import open_stores

Rules = Annotated[list[str] | None, typer.Option(metavar="RULE", help="A rule, or `all`. May be repeated.")]


def command(
    store: o.Store = None,
    every: o.AllStores = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    full: Annotated[bool, typer.Option("--full", help="List every finding.")] = False,
    enable: Rules = None,
    disable: Rules = None,
    agent: o.Agent = None,
    claude_dir: o.ClaudeDir = None,
    as_json: o.Json = False,
) -> None:
    """Check that every note is there, and loads. Changes nothing."""
    rules = Checks(tuple(enable or ()), tuple(disable or ()))
    stores = open_stores(claude_dir, agent, store)
    with progress.waiting("Checking"):
        reports = workflow.check_chosen(stores, store, every, rules)
    lacks_claude_code = not store and not stores.claude_dir.is_dir()
    of_others = workflow.check_other_agents(stores, rules) if not agent and (every or lacks_claude_code) else []
    checked = [(stores, reports), *of_others]
    if as_json:
        emit(stores=[report_json(advice.with_fixes(whose, each, rules)) for whose, found in checked for each in found])
    else:
        page = Page()
        if any(report.index.store.files or report.findings for report in reports) or not of_others:
            check_view.show(page, stores, reports, rules, every=every, full=full)
        for whose, found in of_others:
            check_view.show(page, whose, found, rules, every=False, full=full)
        page.show()
    raise typer.Exit(FAILED if any(report.fails(strict) for _, found in checked for report in found) else 0)
