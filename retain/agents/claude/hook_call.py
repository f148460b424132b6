"""What the client tells a hook, and how a hook answers.

Every call of a hook loads this module, so it imports nothing heavier than `json`.
"""

import json
import os

from retain.agents.claude import settings_places

FOLDER_VARIABLE = "CLAUDE_CONFIG_DIR"
MEMORY_OFF_VARIABLE = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"
_PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"


def claude_folder() -> str:
    """The Claude folder as the environment names it. Links in the path are not resolved."""
    return os.environ.get(FOLDER_VARIABLE) or os.path.expanduser("~/.claude")


def project_folder(call: dict[str, object]) -> str:
    """The folder in which the session began. The call's `cwd` follows the agent's `cd`, and the store does not."""
    return os.environ.get(_PROJECT_VARIABLE) or str(call.get("cwd") or ".")


def may_be_memory(path: str, cwd: str) -> bool:
    """A quick first look at a written file. False means that it is in no store."""
    path = os.path.normcase(os.path.join(cwd, path))
    if "memory" + os.sep in path.lower():
        return True
    # Settings can put a store anywhere.
    project = os.path.realpath(os.environ.get(_PROJECT_VARIABLE) or cwd)
    for settings_file in settings_places.of_session(claude_folder(), project):
        store = _store_named_in(settings_file)
        if store is not None and _resolved(path).startswith(_resolved(store)):
            return True
    return False


def context_answer(event: str, text: str) -> dict[str, object]:
    """The answer that adds text to what the model sees."""
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def _store_named_in(settings_file: str) -> str | None:
    try:
        with open(settings_file, "rb") as file:
            store: str = os.path.expanduser(json.load(file)["autoMemoryDirectory"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return store


def _resolved(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))
