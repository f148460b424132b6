"""Our entries among the hooks of a settings file."""

import re
import shlex
from typing import Any, NamedTuple

START, AFTER_WRITE, BEFORE_WRITE, PROMPT = "SessionStart", "PostToolUse", "PreToolUse", "UserPromptSubmit"
END = "SessionEnd"
_WRITERS = "Write|Edit|MultiEdit"
# A command of ours, as in `/usr/bin/python3 -P -m retain hook SessionStart`.
_OURS = re.compile(r" -m retain hook ")
# All from the data folder on, as in `--data-dir /home/ann/.local/share/agent-retain`.
_DATA_DIR = re.compile(r" --data-dir +(\S.*)", re.DOTALL)
_TIMEOUT = 20  # seconds; with none, the client cancels a SessionEnd hook almost at once


class Hook(NamedTuple):
    event: str
    command: str

    @property
    def program(self) -> str:
        return shlex.split(self.command)[0]

    @property
    def data_dir(self) -> str | None:
        """The folder in which it keeps what it records."""
        match = _DATA_DIR.search(self.command)
        return shlex.split(match[1])[0] if match else None


def _command_of(entry: dict[str, Any]) -> str:
    """An entry has one line for a shell, or else a program with its `args`."""
    command, arguments = str(entry.get("command")), entry.get("args")
    return shlex.join([command, *map(str, arguments)]) if isinstance(arguments, list) else command


def _groups(values: dict[str, Any]) -> dict[str, list[Any]]:
    """Raises ValueError where the shape is not one that we can merge into."""
    events = values.get("hooks") or {}
    if not isinstance(events, dict) or not all(isinstance(groups, list) for groups in events.values()):
        raise ValueError("`hooks` must map each event to a list")
    return events


def _ours(group: object) -> list[dict[str, Any]]:
    entries = group.get("hooks") if isinstance(group, dict) else None
    listed = entries if isinstance(entries, list) else []
    return [entry for entry in listed if isinstance(entry, dict) and _OURS.search(_command_of(entry))]


def installed(values: dict[str, Any]) -> list[Hook]:
    events = _groups(values).items()
    return [Hook(event, _command_of(entry)) for event, groups in events for group in groups for entry in _ours(group)]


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
