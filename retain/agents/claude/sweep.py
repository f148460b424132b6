"""The client's own sweep of old files, and the setting that gives its period."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import layers, settings
from retain.agents.claude.layers import Layer
from retain.agents.protocol import Sweep, SweepSetting
from retain.base import fs

SETTING = layers.DAYS
_DEFAULT_DAYS = 30
_KNOWLEDGE_FOLDER = "plans/"


class _Period(NamedTuple):
    days: float
    source: Layer | None  # None for the default


def read(claude_dir: Path, projects: Iterable[fs.AnyPath]) -> Sweep:
    """A session sweeps all projects by its own settings, so the shortest period of any project is the one to fear."""
    user = layers.load([settings.user_file(claude_dir)])
    managed = layers.load(settings.managed_files())
    # The first stands for a session in a folder that has no settings of its own.
    of_projects = [[], *(layers.load(settings.project_files(project)) for project in projects)]
    sessions = [[*user, *own, *managed] for own in of_projects]
    periods = [period for period in map(_period_of, sessions) if period]
    shortest = min(periods, key=lambda period: period.days, default=None)
    source = shortest.source if shortest else None
    is_managed = source is not None and source.is_managed
    faults = [layer.fault for session in sessions for layer in session if layer.fault]
    set_elsewhere = [period.days for period in periods if period.source and period.source not in user]
    return Sweep(
        setting=SETTING,
        days=shortest.days if shortest else None,
        source=source.file if source else None,
        by_project=source is not None and not is_managed and source.file != settings.user_file(claude_dir),
        knowledge_folder=_KNOWLEDGE_FOLDER,
        problems=list(dict.fromkeys(faults)),
        managed=is_managed,
        desktop_days=_desktop_days([*user, *managed], shortest) if shortest else None,
        days_set_elsewhere=min(set_elsewhere, default=math.inf),
    )


def _period_of(in_force: list[Layer]) -> _Period | None:
    """None if a session with these settings does not sweep, since it cannot tell which period was meant."""
    source = layers.winner(in_force, SETTING)
    is_managed = source is not None and source.is_managed
    if not is_managed and any(layer.hides_period for layer in in_force):
        return None
    if not source:
        return _Period(_DEFAULT_DAYS, None)
    return _Period(min(source.values[SETTING], layers.MOST_DAYS), source)


def _desktop_days(user_and_managed: list[Layer], period: _Period) -> float | None:
    """The desktop app's transcripts stay at any age, unless they have a limit of their own or the period is managed."""
    if period.source and period.source.is_managed:
        return period.days
    source = layers.winner(user_and_managed, layers.DESKTOP_DAYS)
    limit: float = source.values[layers.DESKTOP_DAYS] if source else 0
    if limit == 0:
        return None
    return max(min(limit, layers.MOST_DAYS), period.days)


def user_setting(claude_dir: Path) -> SweepSetting:
    file = settings.user_file(claude_dir)
    value = settings.read(file).get(SETTING)
    days = value if isinstance(value, int | float) else None

    def write(new_days: int) -> None:
        settings.edit(file, lambda values: values.update({SETTING: new_days}))

    return SweepSetting(SETTING, file, days, _DEFAULT_DAYS, _KNOWLEDGE_FOLDER, write)
