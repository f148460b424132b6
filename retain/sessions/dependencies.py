"""Which sessions need which others: a fork needs its bases, and a session and its subagents need each other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Protocol

Needs = Mapping[str, set[str]]  # for a session, the others that it needs directly


class Kin(Protocol):
    """A session in place, or the archive's record of one."""

    @property
    def key(self) -> str: ...

    @property
    def bases(self) -> tuple[str, ...]: ...

    @property
    def parent(self) -> str | None:
        """The session whose subagent it is."""


def needs(sessions: Iterable[Kin]) -> Needs:
    found: dict[str, set[str]] = defaultdict(set)
    for session in sessions:
        if session.bases:
            found[session.key].update(session.bases)
        if session.parent:
            found[session.key].add(session.parent)
            found[session.parent].add(session.key)
    return dict(found)


def forks_by_base(sessions: Iterable[Kin]) -> Needs:
    """For a session, those that cannot be resumed without it."""
    found: dict[str, set[str]] = defaultdict(set)
    for session in sessions:
        for base in session.bases:
            found[base].add(session.key)
    return dict(found)


def reached(start: Iterable[str], links: Needs) -> set[str]:
    """All that the links lead to from these sessions, in any number of steps."""
    found: set[str] = set()
    waiting = [key for key in start if key in links]
    while waiting:
        new = links.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def leaving_order(sessions: list[Kin]) -> dict[str, int]:
    """A turn for each. A fork goes before its bases, and a session before its subagents.

    So one that has to stay at the last moment still finds all that it needs.
    """
    later: dict[str, set[str]] = {session.key: set(session.bases) for session in sessions}
    for session in sessions:
        if session.parent in later and session.parent not in session.bases:
            later[session.parent].add(session.key)
    waits_for = dict.fromkeys(later, 0)
    for key in (key for keys in later.values() for key in keys if key in later):
        waits_for[key] += 1
    turns: dict[str, int] = {}
    turn, ready = 0, [key for key, count in waits_for.items() if not count]
    while ready:
        turns |= dict.fromkeys(ready, turn)
        freed = [key for gone in ready for key in later[gone] if key in later]
        for key in freed:
            waits_for[key] -= 1
        turn, ready = turn + 1, [key for key in dict.fromkeys(freed) if not waits_for[key]]
    return {key: turns.get(key, turn) for key in later}  # what is left forms a circle, as no client writes it
