"""`retain hooks install`."""

from typing import Annotated

import typer

from retain.cli.ui import consent, options
from retain.cli.ui.page import emit, tell
from retain.cli.views import hook_view
from retain.workflows.hooks import install as workflow
from retain.workflows.hooks import settings_file
from retain.workflows.hooks.settings_file import read_scope


def command(
    ask: Annotated[bool | None, typer.Option("--ask/--no-ask", help="Ask you before each memory write.")] = None,
    mend_index: Annotated[
        bool | None, typer.Option("--mend-index/--no-mend-index", help="Mend the index, and not only report.")
    ] = None,
    recall: Annotated[
        bool | None,
        typer.Option("--recall/--no-recall", help="With each prompt, cue relevant notes that did not load."),
    ] = None,
    project: options.ProjectScope = False,
    claude_dir: options.ClaudeDir = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Add the hooks to the client's settings. An option that is left out stays as it is."""
    present = read_scope(claude_dir, project)
    wanted = workflow.wanted(present, {"ask": ask, "recall": recall, settings_file.MEND: mend_index})
    warnings = present.problems
    changed = sorted(wanted.hooks) != sorted(present.hooks)
    if changed:
        consent.require(hook_view.terms(wanted), hook_view.QUESTION, yes=yes, as_json=as_json)
        warnings = settings_file.write(present.file, wanted.hooks)
    else:
        settings_file.begin_record(present)
    if as_json:
        emit(file=present.file, changed=changed, options=sorted(wanted.options), warnings=warnings)
    else:
        tell("Installed. New sessions use them." if changed else f"Nothing to change in {present.file}.", warnings)
