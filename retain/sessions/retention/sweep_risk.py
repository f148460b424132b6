"""What the client's own sweep will delete before a run archives it."""

import math
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from retain.agents.protocol import Sweep
from retain.base import units
from retain.sessions.retention.decisions import COPIED, Decision, Reason
from retain.sessions.session import Session


class AtRisk(NamedTuple):
    session: Session
    swept_at: datetime


def swept_at(mtime_ns: int, days: float) -> datetime:
    return units.instant(mtime_ns / 1e9 + days * units.DAY)


def moments(sessions: list[Session], sweep: Sweep, now: datetime) -> dict[str, datetime]:
    """When the sweep can first take each session that it ever will. `sessions` are all that are in place."""
    found = {}
    newer_in_project: Counter[str] = Counter()
    with_transcript = [session for session in sessions if session.has_transcript] if sweep.deletes else []
    for session in sorted(with_transcript, key=_clock, reverse=True):
        folder, cwd = session.places[0] if session.places else ("", None)
        limits = sweep.limits_for(cwd, from_desktop=session.from_desktop)
        # The session that starts the sweep is one of those that the count allows.
        newer_in_project[folder] += 1
        if limits.sessions is not None and newer_in_project[folder] >= limits.sessions:
            found[session.key] = now
        elif limits.days < math.inf:
            found[session.key] = units.instant(_clock(session) + limits.days * units.DAY)
    return found


def at_risk(
    decisions: list[Decision], swept: dict[str, datetime], now: datetime, period: timedelta | None
) -> list[AtRisk]:
    """Sessions whose transcript goes before a run takes it, by the `moments`. Soonest first.

    Runs come every `period`, or never if that is None. A held session has its copy in the archive.
    """
    risks = []
    for decision in decisions:
        moment = swept.get(decision.session.key)
        is_exposed = decision.reason in (Reason.RECENT, Reason.MOVE, *COPIED)
        if moment and is_exposed and (period is None or moment <= (decision.eligible_at or now) + period):
            risks.append(AtRisk(decision.session, moment))
    return sorted(risks, key=lambda risk: risk.swept_at)


def _clock(session: Session) -> float:
    """The time from which the sweep counts."""
    return session.swept_from.timestamp() if session.swept_from else session.lead.mtime_ns / 1e9
