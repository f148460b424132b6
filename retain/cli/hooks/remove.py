"""`retain hooks remove`."""

from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views.hook_view import describe_hooks
from retain.hooks import install as workflow
from retain.hooks import skill_file
from retain.hooks.install import read_scope


def command(
    here: options.ProjectScope = False,
    claude_dir: options.ClaudeDir = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Take away retain's hooks, and its skill."""
    present = read_scope(claude_dir, here)
    skill = skill_file.read(claude_dir, present.file if here else None)
    changed = bool(present.hooks) or skill.is_ours
    if changed:
        page = Page()
        if present.hooks:
            page.say(f"These hooks leave {present.file}. All else in it stays.")
            describe_hooks(page, present)
        if skill.is_ours:
            page.say(f"The skill {skill.file} is removed.")
        consent.require(page, "Remove them?" if present.hooks else "Remove it?", yes=yes, as_json=as_json)
        workflow.remove(present, skill)
    warnings = [skill.why_it_stays] if skill.is_edited else []
    if as_json:
        emit(file=present.file, changed=changed, warnings=warnings)
    else:
        tell("Removed." if changed else f"{present.file} has none of retain's hooks.", warnings)
