"""The client's own sweep: what it will take, and raising its setting."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude import settings
from retain.classify.survey import Survey
from retain.errors import RetainError
from retain.retention import sweep_risk
from retain.retention.decisions import Decision
from retain.system import units
from retain.workflows.steps.agent_folder import AgentFolder

SUGGESTED_DAYS = 3650
HORIZON_DAYS = 120


class Forecast(NamedTuple):
    days: float
    source: Path | None
    by_project: bool
    scheduled: bool
    sessions: int  # that it takes before a run would archive them
    first: datetime | None
    plans: int
    first_plan: datetime | None


class LongerPeriod(NamedTuple):
    file: Path
    was: float | None  # None where the client's default holds
    days: int


def forecast(
    folder: AgentFolder, found: Survey, decisions: list[Decision], period: timedelta | None
) -> Forecast | None:
    """`period` is that of a working schedule. With none, no run is coming, so all goes in time."""
    client, now = folder.sweep(found), units.now()
    if client.days is None:
        return None
    soon = now + timedelta(days=HORIZON_DAYS)
    risks = [risk.swept_at for risk in sweep_risk.at_risk(decisions, client.days, now, period) if risk.swept_at < soon]
    plans = [
        sweep_risk.swept_at(file.mtime_ns, client.days) for file in found.knowledge if file.path.startswith("plans/")
    ]
    plans = sorted(moment for moment in plans if moment < soon)
    first, first_plan = (max(moments[0], now) if moments else None for moments in (risks, plans))
    return Forecast(
        client.days, client.source, client.by_project, period is not None, len(risks), first, len(plans), first_plan
    )


def proposed_raise(folder: AgentFolder, days: int | None) -> LongerPeriod | None:
    """To `days`, or else the change to offer. None if the setting is high enough."""
    file = settings.user_file(folder.root)
    try:
        value = settings.read(file).get(settings.SWEEP_KEY)
    except RetainError:
        if days:
            raise
        return None
    was = value if isinstance(value, int | float) else None
    current = settings.DEFAULT_SWEEP_DAYS if was is None else was
    if days and days < current:
        raise RetainError(
            f"--client-days {days} is below the present {current:g}, so the client would delete more. "
            f"Nothing was changed. To lower it, edit {file}."
        )
    if days:
        return None if days == was else LongerPeriod(file, was, days)
    return LongerPeriod(file, was, SUGGESTED_DAYS) if folder.is_claude_code and current < 365 else None


def carry_out(change: LongerPeriod) -> None:
    settings.edit(change.file, lambda values: values.update({settings.SWEEP_KEY: change.days}))
