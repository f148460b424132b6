"""Which sessions need which others: a fork needs its bases, and a session and its subagents need each other."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Protocol

from retain.agents.protocol import Activity, TranscriptFile
from retain.sessions.scan import LINK, USER_COPIES, Scan
from retain.sessions.session import Session
from retain.sessions.tree import Tree

Needs = Mapping[str, set[str]]  # for a session, the others that it needs directly


class Dependent(Protocol):
    """A session in place, or the archive's record of one."""

    @property
    def key(self) -> str: ...

    @property
    def bases(self) -> tuple[str, ...]: ...

    @property
    def parent(self) -> str | None:
        """The session whose subagent it is."""


def needs(sessions: Iterable[Dependent]) -> Needs:
    found: dict[str, set[str]] = defaultdict(set)
    for session in sessions:
        if session.bases:
            found[session.key].update(session.bases)
        if session.parent:
            found[session.key].add(session.parent)
            found[session.parent].add(session.key)
    return dict(found)


def forks_by_base(sessions: Iterable[Dependent]) -> Needs:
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


def leaving_order(sessions: list[Dependent]) -> dict[str, int]:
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


# Reading from the transcripts of a folder which sessions rest on which.


def with_dependencies(
    sessions: list[Session], tree: Tree, scan: Scan, activities: dict[str, Activity]
) -> list[Session]:
    by_path = {path: activity.dependencies for path, activity in activities.items() if activity.dependencies}
    by_alias = {by_path[file.path].alias: file.session for file in scan.byproducts if file.path in by_path}

    def as_sessions(ids: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(by_alias.get(id) or id for id in ids))

    of_strays = set(as_sessions(_bases_of_strays(tree, scan)))

    def one(session: Session) -> Session:
        own = [by_path[file.path] for file in session.files if file.path in by_path]
        if not own and session.id not in of_strays:
            return session
        bases = as_sessions(base for dependencies in own for base in dependencies.bases)
        return session._replace(
            bases=tuple(base for base in bases if base != session.id),
            parent=next((dependencies.spawned_by for dependencies in own if dependencies.spawned_by), None),
            is_base_of_a_stray=session.id in of_strays,
        )

    return list(map(one, sessions))


def _bases_of_strays(tree: Tree, scan: Scan) -> Iterator[str]:
    for path in _strays(tree, scan):
        with suppress(OSError):
            stray = TranscriptFile(os.path.realpath(path), None, True, ())
            activity = tree.agent.last_activity(stray)
            yield from activity.dependencies.bases if activity and activity.dependencies else ()


def _strays(tree: Tree, scan: Scan) -> Iterator[str]:
    """The transcripts that are no byproducts: a rule keeps one, its name is new to us, or it lies behind a link."""
    for file in scan.others:
        path = tree.at(file.path)
        if file.rule == LINK and tree.agent.is_among_sessions(f"{file.path}/") and os.path.isdir(path):
            found = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
            yield from (each for each in found if tree.agent.session_of_transcript(os.path.basename(each)))
        elif file.rule != USER_COPIES and tree.agent.is_among_sessions(file.path):
            yield path
