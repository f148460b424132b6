"""What the client's own sweep will delete before a run archives it."""

from datetime import datetime, timedelta
from typing import NamedTuple

from retain import units
from retain.classify.sessions import Session
from retain.retention.decisions import Decision, Reason


class AtRisk(NamedTuple):
    session: Session
    swept_at: datetime


def swept_at(mtime_ns: int, days: float) -> datetime:
    return units.instant(mtime_ns / 1e9 + days * units.DAY)


def at_risk(decisions: list[Decision], days: float | None, wait: timedelta = timedelta()) -> list[AtRisk]:
    """Sessions whose transcript goes, by its mtime, before it is eligible and a run has come. Soonest first."""
    if days is None:
        return []
    risks = [
        AtRisk(decision.session, moment)
        for decision in decisions
        if decision.eligible_at
        and decision.reason is Reason.RECENT  # a held session has its copy in the archive
        and decision.session.has_transcript
        # Sweeps and runs come about once a day, so equal windows are a race.
        and (moment := swept_at(decision.session.files[-1].mtime_ns, days))
        <= decision.eligible_at + wait + timedelta(hours=1)
    ]
    return sorted(risks, key=lambda risk: risk.swept_at)
