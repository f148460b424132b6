"""`retain hooks remove`."""

from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views.hook_view import describe_hooks
from retain.workflows.hooks import remove as workflow
from retain.workflows.hooks.settings_file import read_scope


def command(
    project: options.ProjectScope = False,
    claude_dir: options.ClaudeDir = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Take retain's hooks out of the client's settings."""
    present = read_scope(claude_dir, project)
    if present.hooks:
        page = Page()
        page.say(f"These hooks leave {present.file}. All else in it stays.")
        describe_hooks(page, present)
        consent.require(page, "Remove them?", yes=yes, as_json=as_json)
        workflow.remove(present)
    if as_json:
        emit(file=present.file, changed=bool(present.hooks))
    else:
        tell("Removed." if present.hooks else f"{present.file} has none of retain's hooks.")
