"""Gemini CLI's own sweep, by `general.sessionRetention`. It runs at each start, for that project alone."""

import json
import math
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from retain.agents.claude import settings as json_settings
from retain.agents.protocol import Limits, Sweep, SweepSetting
from retain.base import fs
from retain.base.errors import RetainError

SETTING = "general.sessionRetention.maxAge"
_DEFAULT_DAYS = 30
_DEFAULTS = {"enabled": True, "maxAge": f"{_DEFAULT_DAYS}d", "minRetention": "1d"}
_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:\\ProgramData\\gemini-cli"}
_PERIOD = re.compile(r"([0-9]{1,6})([hdwm])")
_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}
# A JSON string, which stays, or a comment, which the client allows.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


class _Layer(NamedTuple):
    file: Path
    values: dict[str, Any]  # of `sessionRetention`


def read(root: Path, projects: Iterable[str]) -> Sweep:
    problems: list[str] = []

    def layer(file: Path) -> _Layer:
        try:
            return _Layer(file, _retention_in(file))
        except RetainError as error:
            problems.append(str(error))
            return _Layer(file, {})

    defaults, system = map(layer, _system_files())
    user = layer(root / "settings.json")
    is_broken = bool(problems)
    in_force: dict[str | None, list[_Layer]] = {None: [defaults, user, system]}
    for project in filter(os.path.isabs, projects):
        own = Path(project, ".gemini", "settings.json")
        if own != user.file:
            in_force[project] = [defaults, user, layer(own), system]
    limits = {project: _limits(layers) for project, layers in in_force.items()}
    sources = {project: _source(layers) for project, layers in in_force.items()}
    shortest = min(limits, key=lambda project: limits[project].days)
    source = sources[shortest]
    elsewhere = (limits[project].days for project, each in sources.items() if each not in (None, defaults, user))
    return Sweep(
        setting=SETTING,
        days=None if is_broken else limits[shortest].days,
        source=source.file if source else None,
        by_project=source not in (None, defaults, user, system),
        knowledge_folder="",
        problems=list(dict.fromkeys(problems)),
        managed=source == system,
        days_set_elsewhere=min(elsewhere, default=math.inf),
        by_records=True,
        limits=limits,
    )


def user_setting(root: Path) -> SweepSetting:
    file = root / "settings.json"
    present = _retention_in(file)

    def write(days: int) -> None:
        text = fs.read_text(file, json_settings.LIMIT) if os.path.exists(file) else ""
        if _without_comments(text) != text:
            raise RetainError(f'{file} has comments, which retain would lose. Set {SETTING} to "{days}d" there.')
        json_settings.edit(file, lambda values: _table_in(values, file).update(maxAge=f"{days}d"))

    return SweepSetting(SETTING, file, _days(present.get("maxAge")), _DEFAULT_DAYS, "", write)


def _system_files() -> tuple[Path, Path]:
    """The one that the user's settings override, and the one that overrides those."""
    usual = Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli"), "settings.json")
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or usual)
    return Path(os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json"), system


def _retention_in(file: Path) -> dict[str, Any]:
    text = _without_comments(fs.read_text(file, json_settings.LIMIT)) if os.path.exists(file) else ""
    try:
        values = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise RetainError(f"{file} is not valid JSON ({error}). Correct it.") from None
    return _table_in(values, file)


def _table_in(values: object, file: Path) -> dict[str, Any]:
    """It is added if it is not there."""
    for key in ("general", "sessionRetention"):
        values = values.setdefault(key, {}) if isinstance(values, dict) else None
    if not isinstance(values, dict):
        raise RetainError(f"In {file}, `general.sessionRetention` is not in JSON objects. Correct it.")
    return values


def _without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text)


def _limits(layers: list[_Layer]) -> Limits:
    """The client sweeps nothing if one of the values is out of its range."""
    values: dict[str, Any] = dict(_DEFAULTS)
    for layer in layers:
        values |= layer.values
    days = _days(values["maxAge"]) if values["maxAge"] else math.inf
    fewest_days = _days(values["minRetention"]) or 1
    count = values.get("maxCount")
    has_sound_count = count is None or (isinstance(count, int) and count >= 1)
    if not values["enabled"] or days is None or days < fewest_days or not has_sound_count:
        return Limits(math.inf)
    return Limits(days, count)


def _source(layers: list[_Layer]) -> _Layer | None:
    return next((layer for layer in reversed(layers) if "maxAge" in layer.values), None)


def _days(period: object) -> float | None:
    """`2w` gives 14. None if it is no period, or one of no length."""
    match = _PERIOD.fullmatch(period) if isinstance(period, str) else None
    if not match or int(match[1]) == 0:
        return None
    return int(match[1]) * _DAYS_IN[match[2]]
