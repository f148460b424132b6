"""`retain archive search`: each run is read with the agent of its own policy."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from retain.agents.protocol import Agent
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.runs import Run
from retain.archive.search import Hit, Query
from retain.classify.policy import LOG, TRANSCRIPT
from retain.errors import RetainError, UsageError, cause
from retain.retention import projects
from retain.workflows.archive.list import Runs
from retain.workflows.steps.lookup import places

_SEARCHERS = 2  # each may hold a long line several times over


class Match(NamedTuple):
    session: SessionRecord
    run: str
    hit: Hit
    total: int


class _Stored(NamedTuple):
    """The transcript and the logs of one session in one run."""

    run: Run
    agent: Agent
    session: SessionRecord
    entries: list[Entry]


def search(
    found: Runs, text: str, names: tuple[str, ...], since: datetime | None, until: datetime | None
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
        return Match(stored.session, stored.run.id, first, total=1 + sum(1 for _ in hits))

    tasks = [stored for run in found.runs for stored in _sessions_of(run, found.problems)]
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


def _sessions_of(run: Run, problems: list[str]) -> list[_Stored]:
    try:
        agent = run.manifest.policy.client
    except RetainError as error:
        problems.append(f"Cannot search run {run.id}. {error}")
        return []
    spoken: dict[str, list[Entry]] = {}
    for entry in run.manifest.files:
        if entry.role in (TRANSCRIPT, LOG):
            spoken.setdefault(entry.key, []).append(entry)
    return [
        _Stored(run, agent, session, spoken[session.id]) for session in run.manifest.sessions if session.id in spoken
    ]


def _hits(stored: _Stored, query: Query, problems: list[str]) -> Iterator[Hit]:
    run = stored.run
    for entry in reversed(stored.entries):  # the transcript first
        try:
            for line in query.lines(run.read(entry, check=False)):
                if line is None:
                    problems.append(f"{entry.path} may match in a line of over 4 MiB, which was not read.")
                else:
                    yield from query.hits(line, stored.agent, run.manifest.policy.message_types)
        except OSError as error:
            problems.append(f"Cannot search {entry.path} of run {run.id}: {cause(error)}.")
