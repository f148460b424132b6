"""Keeping an old session in place while a fork of it still needs its tool results."""

from contextlib import suppress
from datetime import datetime

from retain.sessions.policy import LOG, TRANSCRIPT
from retain.sessions.retention.decisions import Decision, Reason, moving
from retain.sessions.tree import Tree

# With these, a session may be resumed however old it is.
_IN_USE = (Reason.RECENT, Reason.LIVE, Reason.UNSURE, Reason.HELD, Reason.PINNED, Reason.JOB, Reason.NEWEST)


def keep_referenced(tree: Tree, decisions: list[Decision], cutoff: datetime) -> list[Decision]:
    """The decisions, with each session kept back whose files a session in use names.

    Transcripts are read only if a session with such files would move.
    """
    agent = tree.agent
    at_stake = set()
    for session in moving(decisions):
        if session.id and any(agent.is_named_by_forks(file.path) for file in session.files):
            at_stake.add(session.id)
    if not at_stake:
        return decisions
    named: set[str] = set()
    for decision in decisions:
        if not _is_in_use(decision, cutoff):
            continue
        for file in decision.session.files:
            if file.role in (TRANSCRIPT, LOG):
                with suppress(OSError):  # the survey has reported one that cannot be read
                    named |= agent.sessions_named_in(tree.at(file.path))
    needed = at_stake & named
    return [
        decision._replace(reason=Reason.REFERENCED) if decision.session.id in needed else decision
        for decision in decisions
    ]


def _is_in_use(decision: Decision, cutoff: datetime) -> bool:
    if decision.reason is Reason.MOVE:
        return False
    return decision.reason in _IN_USE or decision.session.last_active >= cutoff
