"""Our entries among the hooks of a settings file."""

import re
import shlex
from typing import Any, NamedTuple

START, AFTER_WRITE, BEFORE_WRITE, PROMPT = "SessionStart", "PostToolUse", "PreToolUse", "UserPromptSubmit"
END = "SessionEnd"
_WRITERS = "Write|Edit|MultiEdit"
# A command of ours, as in `/usr/bin/python3 -P -m retain hook SessionStart`.
_OURS = re.compile(r" -m retain hook ")
_TIMEOUT = 20  # seconds; with none, the client cancels a SessionEnd hook almost at once


class Hook(NamedTuple):
    event: str
    command: str

    @property
    def program(self) -> str:
        return shlex.split(self.command.partition(" -P ")[0])[0]


def command_line(words: tuple[str, ...], windows: bool) -> str:
    """The client runs hooks in a POSIX shell, on Windows in Git Bash. Paths that need no quotes suit PowerShell too."""
    return shlex.join(word.replace("\\", "/") if windows else word for word in words)


def _groups(values: dict[str, Any]) -> dict[str, list[Any]]:
    """Raises ValueError where the shape is not one that we can merge into."""
    events = values.get("hooks") or {}
    if not isinstance(events, dict) or not all(isinstance(groups, list) for groups in events.values()):
        raise ValueError("`hooks` must map each event to a list")
    return events


def _ours(group: object) -> list[dict[str, Any]]:
    entries = group.get("hooks") if isinstance(group, dict) else None
    listed = entries if isinstance(entries, list) else []
    return [entry for entry in listed if isinstance(entry, dict) and _OURS.search(str(entry.get("command")))]


def installed(values: dict[str, Any]) -> list[Hook]:
    events = _groups(values).items()
    return [Hook(event, entry["command"]) for event, groups in events for group in groups for entry in _ours(group)]


def replace(values: dict[str, Any], wanted: list[Hook]) -> None:
    """Only what our own removal empties is dropped."""
    events = _groups(values)
    for event, groups in list(events.items()):
        for group in list(groups):
            if ours := _ours(group):
                group["hooks"] = [entry for entry in group["hooks"] if entry not in ours]
                if not group["hooks"]:
                    groups.remove(group)
                if not groups:
                    del events[event]
    for event, command in wanted:
        matcher = {"matcher": _WRITERS} if event in (AFTER_WRITE, BEFORE_WRITE) else {}
        entry = {"type": "command", "command": command, "timeout": _TIMEOUT}
        events.setdefault(event, []).append({**matcher, "hooks": [entry]})
    if events:
        values["hooks"] = events
    else:
        values.pop("hooks", None)
