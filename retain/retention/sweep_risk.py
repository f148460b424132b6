"""What the client's own sweep will delete before a run archives it."""

from datetime import datetime, timedelta
from typing import NamedTuple

from retain.agents.protocol import Sweep
from retain.classify.sessions import Session
from retain.retention.decisions import COPIED, Decision, Reason
from retain.system import units


class AtRisk(NamedTuple):
    session: Session
    swept_at: datetime


def swept_at(mtime_ns: int, days: float) -> datetime:
    return units.instant(mtime_ns / 1e9 + days * units.DAY)


def at_risk(decisions: list[Decision], sweep: Sweep, now: datetime, period: timedelta | None) -> list[AtRisk]:
    """Sessions whose transcript goes, by its mtime, before a run takes it. Soonest first.

    Runs come every `period`, or never if that is None. A held session has its copy in the archive.
    """
    risks = []
    for decision in decisions:
        days = sweep.days_for(from_desktop=decision.session.from_desktop)
        if days is None:
            continue
        if decision.reason in (Reason.RECENT, Reason.MOVE, *COPIED) and decision.session.has_transcript:
            moment = swept_at(decision.session.lead.mtime_ns, days)
            if period is None or moment <= (decision.eligible_at or now) + period:
                risks.append(AtRisk(decision.session, moment))
    return sorted(risks, key=lambda risk: risk.swept_at)
