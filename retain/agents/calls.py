"""A tool's input as a `Call`. The clients name their keys alike, so no list of tools is needed."""

from typing import Any

import msgspec

from retain.agents.messages import Call, Change

_FILE_KEYS = ("file_path", "notebook_path", "absolute_path")
# The key that says best what another tool works on.
_SUBJECT_KEYS = ("pattern", "url", "query", "skill", "subject", "description", "path", "prompt")
_CHANGE_KEYS = ("old_string", "new_string", "content", "new_source", "edits", "replace_all")
_DEEPEST = 8  # what is nested deeper in an input is left out


def of(tool: str, given: object, shells: tuple[str, ...]) -> Call:
    """`shells` are the tools whose `command` is run by a shell."""
    values: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
    if tool in shells and isinstance(values.get("command"), str):
        return Call(tool, values["command"], _details(values, "command"), is_command=True)
    if key := _first_text(values, _FILE_KEYS):
        changes = _changes(values)
        details = _details(values, key, *(_CHANGE_KEYS if changes else ()))
        return Call(tool, values[key], details, is_file=True, changes=changes)
    key = _first_text(values, _SUBJECT_KEYS)
    return Call(tool, values[key], _details(values, key)) if key else Call(tool, "", _details(values))


def _first_text(values: dict[str, object], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if isinstance(values.get(key), str):
            return key
    return None


def _changes(values: dict[str, object]) -> tuple[Change, ...]:
    if key := _first_text(values, ("content", "new_source")):
        return (Change(None, str(values[key])),)
    edits = values.get("edits", [values])
    edits = [edit for edit in edits if isinstance(edit, dict)] if isinstance(edits, list) else []
    pairs = ((edit.get("old_string"), edit.get("new_string")) for edit in edits)
    return tuple(Change(old, new) for old, new in pairs if isinstance(old, str) and isinstance(new, str))


def _details(values: dict[str, object], *left_out: str) -> str:
    return "\n".join([f"{key}: {_flat(value)}" for key, value in values.items() if key not in left_out])


def _flat(value: object, depth: int = 0) -> str:
    """Texts as they are, and not as JSON, whose escapes would hide their words from a search."""
    if isinstance(value, str):
        return value
    if depth > _DEEPEST:
        return "..."
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_flat(item, depth + 1)}" for key, item in value.items())
    if isinstance(value, list):
        return "".join(f"\n- {_flat(item, depth + 1)}" for item in value)
    return msgspec.json.encode(value).decode()
