"""`retain hooks status`."""

import typer

from retain.base.errors import FAILED
from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.cli.views.hook_view import describe_hooks
from retain.hooks import status as workflow
from retain.hooks.status import Evidence

_VERDICTS = {True: "Working", False: "Not working", None: "Not known to work yet"}


def command(claude_dir: options.ClaudeDir = None, as_json: options.Json = False) -> None:
    """Show which hooks are installed and working. Exits 1 if they cannot run."""
    found = workflow.hook_status(claude_dir)
    if as_json:
        listed = {
            name: {
                "file": scope.file,
                "events": [hook.event for hook in scope.hooks],
                "options": sorted(scope.options),
                "missing": scope.missing_events if scope.hooks else [],
            }
            for name, scope in found.scopes.items()
        }
        verdict = {"ok": found.evidence.ok, "why": found.evidence.why, "fix": found.evidence.fix}
        emit(installed=found.installed, **listed, **verdict, warnings=found.problems)
    else:
        page = Page()
        for scope in found.scopes.values():
            page.say(f"{'Installed' if scope.hooks else 'Not installed'} in {scope.file}")
            describe_hooks(page, scope)
        if not found.installed:
            page.say("To add them:\n  retain hooks install")
        elif not found.problems:
            _describe_evidence(page, found.evidence)
        page.warnings(found.problems)
        page.show()
    raise typer.Exit(FAILED if found.cannot_run else 0)


def _describe_evidence(page: Page, evidence: Evidence) -> None:
    verdict = "Incomplete" if evidence.only_incomplete else _VERDICTS[evidence.ok]
    page.gap()
    page.say(f"{verdict}. {evidence.why}")
    if evidence.fix:
        page.say(f"Next:\n  {evidence.fix}")
