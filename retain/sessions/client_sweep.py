"""The client's own sweep: what it will take, and raising its setting."""

import math
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from retain.agents.protocol import Sweep, SweepSetting
from retain.base import shell, units
from retain.base.errors import RetainError, UsageError
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.retention import sweep_risk
from retain.sessions.retention.decisions import Decision

SUGGESTED_DAYS = 3650
HORIZON_DAYS = 120  # how far ahead a forecast looks
LONG_ENOUGH_DAYS = 365  # `init` offers to raise a shorter period


class Forecast(NamedTuple):
    days: float | None  # None where it goes only by a count of sessions
    source: Path | None
    by_project: bool
    managed: bool
    desktop_days: float | None  # None if the desktop app's transcripts stay at any age
    scheduled: bool
    sessions: int  # that it takes before a run would archive them
    first: datetime | None
    plans: int  # the files of knowledge that it takes
    first_plan: datetime | None


class LongerPeriod(NamedTuple):
    setting: SweepSetting  # as it is now
    days: int

    @property
    def what_is_swept(self) -> str:
        return " and ".join(filter(None, ["old transcripts", self.setting.knowledge_folder]))

    @property
    def is_in_place(self) -> bool:
        return self.days == self.setting.days


def forecast(
    sweep: Sweep, found: FolderContents, decisions: list[Decision], period: timedelta | None
) -> Forecast | None:
    """`period` is that of a working schedule. With none, no run is coming, so all goes in time."""
    if sweep.days is None or not sweep.deletes:
        return None
    now = units.now()
    horizon = now + timedelta(days=HORIZON_DAYS)
    risks = sweep_risk.at_risk(decisions, sweep_risk.moments(found.sessions, sweep, now), now, period)
    session_times = [risk.swept_at for risk in risks if risk.swept_at < horizon]
    plans = [
        file for file in found.knowledge if sweep.knowledge_folder and file.path.startswith(sweep.knowledge_folder)
    ]
    plan_times = [sweep_risk.swept_at(file.mtime_ns, sweep.days) for file in plans]
    plan_times = [moment for moment in plan_times if moment < horizon]
    return Forecast(
        days=None if sweep.days == math.inf else sweep.days,
        source=sweep.source,
        by_project=sweep.by_project,
        managed=sweep.managed,
        desktop_days=sweep.desktop_days,
        scheduled=period is not None,
        sessions=len(session_times),
        first=_soonest(session_times, now),
        plans=len(plan_times),
        first_plan=_soonest(plan_times, now),
    )


def _soonest(moments: list[datetime], now: datetime) -> datetime | None:
    """What is overdue goes at the client's next start, which may be now."""
    return max(min(moments), now) if moments else None


def requested_raise(folder: AgentFolder, days: int) -> LongerPeriod:
    """The change that `--client-days` asks for."""
    setting = folder.agent.sweep_setting(folder.root)
    if not setting and (sweep := folder.agent.sweep(folder.root, [])) and sweep.days == math.inf:
        raise UsageError(f"{folder.agent.title} deletes no session by itself. Leave out --client-days.")
    if not setting:
        raise UsageError(
            f"retain cannot set the sweep of the agent '{folder.agent.name}'. Nothing was changed. "
            "Leave out --client-days, and raise the period in that client's own settings."
        )
    # A fraction does not count, so that 3650 can replace a 3650.5 that the client rejects.
    if days + 1 <= _days_in_force(setting):
        raise RetainError(
            f"--client-days {days} is below the present {_days_in_force(setting):g}, so the client would delete more. "
            f"Nothing was changed. To lower it, edit {setting.file}."
        )
    return LongerPeriod(setting, days)


def offered_raise(folder: AgentFolder, found: FolderContents) -> LongerPeriod | None:
    """The change to offer unasked. None if the period is long enough, or if there is none that we can read."""
    sweep = folder.sweep(found)
    if not sweep or sweep.managed or sweep.days == math.inf:
        return None
    try:
        setting = folder.agent.sweep_setting(folder.root)
    except RetainError:
        return None
    if setting and _days_in_force(setting) < LONG_ENOUGH_DAYS:
        return LongerPeriod(setting, SUGGESTED_DAYS)
    return None


def _days_in_force(setting: SweepSetting) -> float:
    return setting.default_days if setting.days is None else setting.days


def carry_out(change: LongerPeriod) -> None:
    change.setting.write(change.days)


def overrides(folder: AgentFolder, found: FolderContents, change: LongerPeriod) -> list[str]:
    """Warnings if other settings, or a wrong value beside it, keep the raised period from taking effect."""
    sweep = folder.sweep(found)
    if not sweep:
        return []
    if sweep.days is None or sweep.days >= change.days:
        return sweep.problems
    if sweep.managed:
        return [
            f"The managed {sweep.source} sets {sweep.setting} to {sweep.days:g}, which overrides yours. "
            "Only an administrator can raise it. To keep copies of what the client deletes:\n"
            f"  {shell.command('retain', 'init', '--copy-recent', *folder.flags)}"
        ]
    reach = "for its project" if sweep.limits else "for all projects"
    return [f"{sweep.source} sets a lower {sweep.setting}, which holds {reach}. Raise it there."]
