"""What each settings file puts in force, and which file wins.

One wrong value makes the client ignore a whole file. In managed settings it ignores only that value.
We know the types of a few keys alone, so a file that passes here may still be ignored.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from retain.agents.claude import settings
from retain.base.errors import RetainError

DAYS, DESKTOP_DAYS = "cleanupPeriodDays", "desktopSessionCleanupPeriodDays"
MOST_DAYS = 1e9  # a longer period, such as 1e400, would overflow a date
_LEAST_DAYS = {DAYS: 1, DESKTOP_DAYS: 0}
_TYPES = {"model": (str, "a name in quotes"), "env": (dict, "an object"), "permissions": (dict, "an object")}
_LONGEST_VALUE = 40  # characters of a wrong value that a message shows


class Layer(NamedTuple):
    file: Path
    values: dict[str, Any]  # those that take effect
    is_managed: bool
    fault: str | None = None  # why the client ignores the file, or a part of it
    hides_period: bool = False  # the file may have been meant to set the sweep's period, so the client does not sweep


def of_session(claude_dir: Path, project: str | Path | None) -> list[Layer]:
    """In rising order of precedence."""
    return load(settings.existing_files(claude_dir, [project] if project else []))


def load(files: Iterable[Path]) -> list[Layer]:
    managed = settings.managed_files()
    return [_managed_layer(file) if file in managed else _ordinary_layer(file) for file in files]


def winner(layers: list[Layer], key: str) -> Layer | None:
    return next((layer for layer in reversed(layers) if key in layer.values), None)


def _ordinary_layer(file: Path) -> Layer:
    try:
        values = settings.read(file)
    except RetainError as error:
        return Layer(file, {}, is_managed=False, fault=str(error), hides_period=True)
    wrong = _wrong_keys(values)
    if not wrong:
        return Layer(file, values, is_managed=False)
    key, wanted = next(iter(wrong.items()))
    fault = f"{key} is {_shown(values[key])} in {file}, so the client ignores the whole file. Set it to {wanted}."
    return Layer(file, {}, is_managed=False, fault=fault, hides_period=DAYS in values or DESKTOP_DAYS in values)


def _managed_layer(file: Path) -> Layer:
    try:
        values = settings.read(file)
    except RetainError:
        return Layer(file, {}, is_managed=True, fault=f"The managed {file} cannot be read. Tell its administrator.")
    wrong = _wrong_keys(values)
    valid = {key: value for key, value in values.items() if key not in wrong}
    fault = None
    if DAYS in wrong:
        fault = f"{DAYS} is {_shown(values[DAYS])} in {file}, so the client ignores it. Tell its administrator."
    return Layer(file, valid, is_managed=True, fault=fault)


def _wrong_keys(values: dict[str, Any]) -> dict[str, str]:
    """Each key whose value the client rejects, with what it should be."""
    wrong = {}
    for key, least in _LEAST_DAYS.items():
        if key in values and not _is_whole_number(values[key], least):
            wrong[key] = f"a whole number of days, {least} or more"
    for key, (kind, wanted) in _TYPES.items():
        if values.get(key) is not None and not isinstance(values[key], kind):
            wrong[key] = wanted
    return wrong


def _is_whole_number(value: object, least: int) -> bool:
    """`7` and `7.0` are; `3650.5`, `"7"`, `true` and `null` are not."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return value >= least and min(value, MOST_DAYS) % 1 == 0


def _shown(value: object) -> str:
    return json.dumps(value)[:_LONGEST_VALUE]
