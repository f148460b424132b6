"""What each installed hook does, in words."""

from retain.agents.claude import hooks
from retain.cli.ui.page import Page
from retain.hooks import install
from retain.hooks.install import Installed
from retain.hooks.skill_file import Skill

QUESTION = "Install them?"
_DOES = {
    hooks.START: "takes a snapshot, and says what is wrong with memory or the schedule",
    hooks.AFTER_WRITE: "after a memory write, takes a snapshot and says what room is left, and what is broken",
    hooks.END: "copies the session that has ended to the archive, if copies are on",
    hooks.BEFORE_WRITE: "asks you before each memory write",
    hooks.PROMPT: "cues the relevant notes that did not load",
}


def terms(wanted: Installed) -> Page:
    page = Page()
    page.say(f"These hooks go into {wanted.file}. All else in it stays.")
    describe_hooks(page, wanted)
    page.say(f"Each runs a command such as:\n  {wanted.hooks[0].command}")
    return page


def describe_skill(page: Page, skill: Skill) -> None:
    page.say(
        "A skill tells the agent how to search and read this project's earlier sessions and notes. What it reads is "
        f"sent to the model. The skill approves no command in advance. It is one file:\n  {skill.file}"
    )


def describe_hooks(page: Page, installed: Installed) -> None:
    for hook in installed.hooks:
        page.say(f"{hook.event}: {_DOES.get(hook.event, hook.command)}", indent="  ", hanging="  ")
    if install.MEND in installed.options:
        page.say("SessionStart and PostToolUse also mend the index, without asking.", indent="  ")
