"""`retain archive search`: each run and copy is read with the agent of its own policy."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from retain.agents.protocol import Agent
from retain.archive.holders import Holder
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.search import Hit, Query
from retain.classify.policy import LOG, TRANSCRIPT
from retain.errors import RetainError, UsageError, cause
from retain.retention import projects
from retain.workflows.steps.contents import Contents
from retain.workflows.steps.lookup import places

_SEARCHERS = 2  # each may hold a long line several times over


class Match(NamedTuple):
    session: SessionRecord
    run: str  # or the id of the copies
    hit: Hit
    total: int


class _Stored(NamedTuple):
    """The transcript and the logs of one session in one run or copy."""

    holder: Holder
    agent: Agent
    session: SessionRecord
    entries: list[Entry]


def search(
    found: Contents, text: str, names: tuple[str, ...], since: datetime | None, until: datetime | None
) -> list[Match]:
    """The sessions that match, newest first, each with its first hit. Problems are added to `found`."""
    if not text.strip():
        raise UsageError("Give some text to search for.")
    query = Query(text)

    def in_range(hit: Hit) -> bool:
        return not hit.at or ((not since or hit.at >= since) and (not until or hit.at < until))

    def one(stored: _Stored) -> Match | None:
        hits = filter(in_range, _hits(stored, query, found.problems))
        first = next(hits, None)
        if not first:
            return None
        return Match(stored.session, stored.holder.id, first, total=1 + sum(1 for _ in hits))

    tasks = [stored for holder in found.holders for stored in _sessions_of(holder, holder.entries, found.problems)]
    # A session's first match counts, so its latest state comes first and the versions that were rewritten come last.
    tasks.sort(key=lambda stored: stored.session.last_active, reverse=True)
    for copy in found.copies:
        tasks += [stored for entry in copy.earlier for stored in _sessions_of(copy, [entry], found.problems)]
    if names:
        tasks = [stored for stored in tasks if projects.includes(names, places(stored.session), stored.agent)]
    if names and not tasks:
        raise RetainError(f"No archived session belongs to '{names[0]}'. `retain archive list --sessions` lists them.")
    matches: dict[str, Match] = {}
    with ThreadPoolExecutor(_SEARCHERS) as pool:
        try:
            for match in filter(None, pool.map(one, tasks)):
                matches.setdefault(match.session.id, match)
        finally:
            pool.shutdown(cancel_futures=True)
    return sorted(matches.values(), key=lambda match: match.session.last_active, reverse=True)


def _sessions_of(holder: Holder, entries: list[Entry], problems: list[str]) -> list[_Stored]:
    try:
        agent = holder.policy.client
    except RetainError as error:
        problems.append(f"Cannot search {holder.label}. {error}")
        return []
    spoken: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.role in (TRANSCRIPT, LOG):
            spoken.setdefault(entry.key, []).append(entry)
    return [_Stored(holder, agent, session, spoken[session.id]) for session in holder.sessions if session.id in spoken]


def _hits(stored: _Stored, query: Query, problems: list[str]) -> Iterator[Hit]:
    holder = stored.holder
    for entry in reversed(stored.entries):  # the transcript first
        try:
            for line in query.lines(holder.read(entry, check=False)):
                if line is None:
                    problems.append(f"{entry.path} may match in a line of over 4 MiB, which was not read.")
                else:
                    yield from query.hits(line, stored.agent, holder.policy.message_types)
        except OSError as error:
            problems.append(f"Cannot search {entry.path} of {holder.label}: {cause(error)}.")
