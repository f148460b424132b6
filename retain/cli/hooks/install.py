"""`retain hooks install`."""

from typing import Annotated

import typer

from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import hook_view
from retain.hooks import install as workflow
from retain.hooks import skill_file
from retain.hooks.install import read_scope


def command(
    ask: Annotated[bool | None, typer.Option("--ask/--no-ask", help="Ask you before each memory write.")] = None,
    mend_index: Annotated[
        bool | None, typer.Option("--mend-index/--no-mend-index", help="Mend the index, and not only report.")
    ] = None,
    recall: Annotated[
        bool | None,
        typer.Option("--recall/--no-recall", help="With each prompt, cue relevant notes that did not load."),
    ] = None,
    skill: Annotated[
        bool | None, typer.Option("--skill/--no-skill", help="Add a skill with which the agent searches past sessions.")
    ] = None,
    here: options.ProjectScope = False,
    claude_dir: options.ClaudeDir = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Add the hooks to the client's settings. An option that is left out stays as it is."""
    present = read_scope(claude_dir, here)
    wanted = workflow.wanted(present, {"ask": ask, "recall": recall, workflow.MEND: mend_index})
    warnings = present.problems
    changed = sorted(wanted.hooks) != sorted(present.hooks)
    its_skill = skill_file.read(claude_dir, present.file if here else None)
    writes_skill = its_skill.is_due and (its_skill.is_ours if skill is None else skill)
    removes_skill = skill is False and its_skill.is_ours
    page = hook_view.terms(wanted) if changed else Page()
    if writes_skill:
        hook_view.describe_skill(page, its_skill)
    elif removes_skill:
        page.say(f"The skill {its_skill.file} is removed.")
    if changed or writes_skill or removes_skill:
        consent.require(page, hook_view.QUESTION if changed else "Make this change?", yes=yes, as_json=as_json)
    if changed:
        warnings = workflow.write_hooks(present.file, wanted.hooks)
    else:
        workflow.begin_record(present)
    if writes_skill:
        skill_file.write(its_skill)
    elif removes_skill:
        skill_file.remove(its_skill)
    elif skill is not None and its_skill.is_edited:
        warnings = [*warnings, its_skill.why_it_stays]
    changed = changed or writes_skill or removes_skill
    if as_json:
        has_skill = writes_skill or (its_skill.is_ours and not removes_skill)
        keys = {"options": sorted(wanted.options), "skill": its_skill.file if has_skill else None}
        emit(file=present.file, changed=changed, **keys, warnings=warnings)
    else:
        tell("Installed. New sessions use them." if changed else f"Nothing to change in {present.file}.", warnings)
