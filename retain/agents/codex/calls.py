"""Codex's tool calls as a `Call`, and their outputs as text."""

import json
import re
import shlex
from contextlib import suppress
from itertools import pairwise

from retain.agents import calls, jsonl
from retain.agents.messages import Call, Change

_SHELLS = ("exec_command", "shell_command", "shell", "container.exec", "local_shell")
_PATCH = "apply_patch"
# The line that opens each file of a patch, as in `*** Update File: src/app.py`.
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: ([^\r\n]+)", re.MULTILINE)
# How an output opens that reports an exit code other than 0.
_FAILURE = re.compile(
    r"^(?:Exit code:|Process exited with code) -?[1-9]|\A(?:apply_patch verification|Script) failed", re.MULTILINE
)
_OPENING = 200  # characters


def of(tool: str, given: object) -> list[Call]:
    """`given` is a text of JSON, a free text or an object. A patch gives one call for each of its files."""
    if isinstance(given, str) and given.startswith("{"):
        with suppress(ValueError, RecursionError):
            given = json.loads(jsonl.clean(json.dumps(json.loads(given), ensure_ascii=False)))
    values = dict(given) if isinstance(given, dict) else {"input": given}
    if tool == _PATCH and (patched := _of_patch(jsonl.text_of(values, "input") or "")):
        return patched
    if tool in _SHELLS and (command := command_line(values.get("cmd") or values.get("command"))):
        values.pop("cmd", None)
        values["command"] = command
    return [calls.of(tool, values, _SHELLS)]


def command_line(command: object) -> str:
    """It is one text, or words such as `["bash", "-lc", "ls"]`."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = [word for word in command if isinstance(word, str)]
    is_run_by_a_shell = len(words) >= 3 and words[-2].lower() in ("-c", "-lc", "-command")
    return words[-1] if is_run_by_a_shell else shlex.join(words)


def has_failed(output: str) -> bool:
    return _FAILURE.search(output[:_OPENING].partition("\nOutput:")[0]) is not None


def _of_patch(patch: str) -> list[Call]:
    found = []
    for opening, following in pairwise([*_PATCHED_FILE.finditer(patch), None]):
        assert opening
        lines = patch[opening.end() : following.start() if following else None].splitlines()
        old = "\n".join(line[1:] for line in lines if line.startswith(("-", " ")))
        new = "\n".join(line[1:] for line in lines if line.startswith(("+", " ")))
        change = Change(None if opening[1] == "Add" else old, new)
        details = "deleted" if opening[1] == "Delete" else ""
        found.append(Call(_PATCH, opening[2].strip(), details, is_file=True, changes=(change,)))
    return found
