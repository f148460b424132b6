"""`retain hooks status`."""

import typer

from retain.cli.ui import options
from retain.cli.ui.page import Page, emit
from retain.cli.views.hook_view import describe_hooks
from retain.errors import FAILED
from retain.workflows.hooks import status as workflow


def command(claude_dir: options.ClaudeDir = None, as_json: options.Json = False) -> None:
    """Show which hooks are installed. Exits 1 if they cannot run."""
    found = workflow.hook_status(claude_dir)
    if as_json:
        listed = {
            name: {"file": scope.file, "events": [hook.event for hook in scope.hooks], "options": sorted(scope.options)}
            for name, scope in found.scopes.items()
        }
        emit(installed=found.installed, **listed, warnings=found.problems)
    else:
        page = Page()
        for scope in found.scopes.values():
            page.say(f"{'Installed' if scope.hooks else 'Not installed'} in {scope.file}")
            describe_hooks(page, scope)
        if not found.installed:
            page.say("To add them:\n  retain hooks install")
        page.warnings(found.problems)
        page.show()
    raise typer.Exit(FAILED if found.problems else 0)
