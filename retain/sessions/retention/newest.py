"""Each project's newest sessions: first those that its client would go on with."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from retain.sessions.retention import projects
from retain.sessions.session import Session


def to_keep(sessions: Iterable[Session], count: int | None) -> set[str]:
    """The keys of `count` in each project. None stands for those that can be continued in a project that exists."""
    kept: list[Session] = []
    for conversations in by_project(sessions).values() if count != 0 else []:
        picks = continued(conversations)
        if count is None:
            kept += [session for session in picks if not session.is_project_gone]
            continue
        others = [session for session in conversations if session not in picks]
        others.sort(key=lambda session: session.last_active, reverse=True)
        kept += picks + others[: max(0, count - len(picks))]
    return {session.key for session in kept}


def by_project(sessions: Iterable[Session]) -> dict[str, list[Session]]:
    """Only the conversations."""
    found = defaultdict(list)
    for session in sessions:
        if session.is_conversation and session.places:
            found[projects.label(session.places)].append(session)
    return found


def continued(conversations: list[Session]) -> list[Session]:
    """What `--continue` may pick in one project: the newest of all, and the newest that it never passes over."""
    newest = max(conversations, key=_rank)
    ordinary = [session for session in conversations if not (session.is_headless or session.is_background)]
    newest_ordinary = max(ordinary, key=_rank, default=newest)
    return [newest] if newest_ordinary is newest else [newest, newest_ordinary]


def _rank(session: Session) -> tuple[float, datetime]:
    """After a bulk copy many files have one mtime, and then the last message decides."""
    moment = session.ranked_at.timestamp() if session.ranked_at else session.lead.mtime_ns / 1e9
    return moment, session.last_active
