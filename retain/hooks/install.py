"""`retain hooks install`: the hooks that the chosen options call for."""

import sys

from retain.agents.claude import hook_command, hooks
from retain.agents.claude.hooks import Hook
from retain.base import shell
from retain.hooks.settings_file import MEND, OPTIONAL_EVENTS, Installed


def wanted(present: Installed, choices: dict[str, bool | None]) -> Installed:
    """An option that is not given stays as it is."""
    unchanged = {name for name in present.options if choices.get(name) is None}
    options = unchanged | {name for name, choice in choices.items() if choice}
    mend = [f"--{MEND}"] if MEND in options else []
    events = {hooks.START: mend, hooks.AFTER_WRITE: mend, hooks.END: []}
    events.update((event, []) for name, event in OPTIONAL_EVENTS.items() if name in options)
    commands = {event: shell.own_command("hook", event, *flags) for event, flags in events.items()}
    chosen = [Hook(event, hook_command.line(words, sys.platform == "win32")) for event, words in commands.items()]
    return Installed(present.file, chosen, [])
