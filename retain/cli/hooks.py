"""`retain hooks`."""

from typing import Annotated

import typer

from retain.agents.claude import hooks, stores
from retain.cli import consent
from retain.cli import options as o
from retain.cli.page import Page, emit, tell
from retain.errors import FAILED
from retain.workflows import hook_setup
from retain.workflows.hook_setup import Installed

Project = Annotated[bool, typer.Option("--project/--user", help="This project's local settings, or the user's.")]
_DOES = {
    hooks.START: "takes a snapshot, and says what is wrong with memory or the schedule",
    hooks.AFTER_WRITE: "after a memory write, takes a snapshot and gives the headroom and broken names",
    hooks.BEFORE_WRITE: "asks you before each memory write",
    hooks.PROMPT: "cues the relevant notes that did not load",
}


def _read(claude_dir: o.ClaudeDir, project: bool) -> Installed:
    root = stores.claude_folder(claude_dir)
    return hook_setup.read(hook_setup.file_for(root, project))


def _describe(page: Page, installed: Installed) -> None:
    for hook in installed.hooks:
        page.say(f"{hook.event}: {_DOES.get(hook.event, hook.command)}", indent="  ", hanging="  ")
    if hook_setup.MEND in installed.options:
        page.say("The first two also mend the index, without asking.", indent="  ")


def install(
    ask: Annotated[bool | None, typer.Option("--ask/--no-ask", help="Ask you before each memory write.")] = None,
    mend_index: Annotated[
        bool | None, typer.Option("--mend-index/--no-mend-index", help="Mend the index, and not only report.")
    ] = None,
    recall: Annotated[
        bool | None,
        typer.Option("--recall/--no-recall", help="With each prompt, cue relevant notes that did not load."),
    ] = None,
    project: Project = False,
    claude_dir: o.ClaudeDir = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Add the hooks to the client's settings. An option that is left out stays as it is."""
    present = _read(claude_dir, project)
    wanted = hook_setup.wanted(present, {"ask": ask, "recall": recall, hook_setup.MEND: mend_index})
    warnings = present.problems
    if changed := sorted(wanted.hooks) != sorted(present.hooks):
        page = Page()
        page.say(f"These hooks go into {present.file}. All else in it stays.")
        _describe(page, wanted)
        page.say(f"Each runs a command such as:\n  {wanted.hooks[0].command}")
        consent.require(page, "Install them?", yes=yes, as_json=as_json)
        warnings = hook_setup.write(present.file, wanted.hooks)
    if as_json:
        emit(file=present.file, changed=changed, options=sorted(wanted.options), warnings=warnings)
    else:
        tell("Installed. New sessions use them." if changed else f"Nothing to change in {present.file}.", warnings)


def status(claude_dir: o.ClaudeDir = None, as_json: o.Json = False) -> None:
    """Show which hooks are installed. Exits 1 if they cannot run."""
    scopes = {"user": _read(claude_dir, False), "project": _read(claude_dir, True)}
    anywhere = any(scope.hooks for scope in scopes.values())
    problems = [problem for scope in scopes.values() for problem in scope.problems if anywhere]
    if as_json:
        listed = {
            name: {"file": scope.file, "events": [hook.event for hook in scope.hooks], "options": sorted(scope.options)}
            for name, scope in scopes.items()
        }
        emit(installed=anywhere, **listed, warnings=problems)
    else:
        page = Page()
        for scope in scopes.values():
            page.say(f"{'Installed' if scope.hooks else 'Not installed'} in {scope.file}")
            _describe(page, scope)
        if not anywhere:
            page.say("To add them:\n  retain hooks install")
        page.warnings(problems)
        page.show()
    raise typer.Exit(FAILED if problems else 0)


def remove(
    project: Project = False, claude_dir: o.ClaudeDir = None, yes: o.Yes = False, as_json: o.Json = False
) -> None:
    """Take retain's hooks out of the client's settings."""
    present = _read(claude_dir, project)
    if present.hooks:
        page = Page()
        page.say(f"These hooks leave {present.file}. All else in it stays.")
        _describe(page, present)
        consent.require(page, "Remove them?", yes=yes, as_json=as_json)
        hook_setup.write(present.file, [])
    if as_json:
        emit(file=present.file, changed=bool(present.hooks))
    else:
        tell("Removed." if present.hooks else f"{present.file} has none of retain's hooks.")
