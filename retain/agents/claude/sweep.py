"""The client's own sweep of old files, and the setting that gives its period."""

import json
from collections.abc import Iterable
from pathlib import Path

from retain.agents.claude import settings
from retain.agents.protocol import Sweep, SweepSetting
from retain.errors import RetainError
from retain.system import fs

SETTING = "cleanupPeriodDays"
_DEFAULT_DAYS = 30
_MOST_DAYS = 1e9  # a longer period, such as 1e400, would overflow a date
_KNOWLEDGE_FOLDER = "plans/"


def read(claude_dir: Path, projects: Iterable[fs.AnyPath]) -> Sweep:
    """A session sweeps all projects by its own settings, so the shortest period of any project is the one to fear."""
    periods: dict[Path | None, float] = {}  # by the file that sets each; None stands for the default
    problems: dict[Path, str] = {}
    for file in settings.existing_files(claude_dir, projects):
        try:
            days = _days_in(file)
        except RetainError as error:
            problems[file] = str(error)
            continue
        if days is not None:
            periods[file] = days
    user_file = settings.user_file(claude_dir)
    if user_file not in periods and user_file not in problems:
        periods[None] = _DEFAULT_DAYS
    source = min(periods, key=lambda file: periods[file], default=None)
    return Sweep(
        setting=SETTING,
        days=periods.get(source),
        source=source,
        by_project=source not in (None, user_file),
        knowledge_folder=_KNOWLEDGE_FOLDER,
        problems=list(problems.values()),
    )


def _days_in(file: Path) -> float | None:
    """Raises RetainError for a file that the client ignores."""
    days = settings.read(file).get(SETTING)
    if days is None:
        return None
    if isinstance(days, int | float) and not isinstance(days, bool) and days >= 1:
        return min(days, _MOST_DAYS)
    raise RetainError(
        f"{SETTING} is {json.dumps(days)} in {file}, so the client ignores the whole file. "
        "Set it to a number of days, 1 or more."
    )


def user_setting(claude_dir: Path) -> SweepSetting:
    file = settings.user_file(claude_dir)
    value = settings.read(file).get(SETTING)
    days = value if isinstance(value, int | float) else None

    def write(new_days: int) -> None:
        settings.edit(file, lambda values: values.update({SETTING: new_days}))

    return SweepSetting(SETTING, file, days, _DEFAULT_DAYS, _KNOWLEDGE_FOLDER, write)
