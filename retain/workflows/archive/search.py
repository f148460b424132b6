"""`retain archive search`."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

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


def search(
    found: Runs, text: str, names: tuple[str, ...], since: datetime | None, until: datetime | None
) -> list[Match]:
    """The sessions that match, newest first, each with its first hit. Problems are added to `found`."""
    if not text.strip():
        raise UsageError("Give some text to search for.")
    query = Query(text)

    def in_range(hit: Hit) -> bool:
        return not hit.at or ((not since or hit.at >= since) and (not until or hit.at < until))

    def one(task: tuple[Run, SessionRecord, list[Entry]]) -> Match | None:
        run, session, entries = task
        first, count = None, 0
        for entry in reversed(entries):  # the transcript first
            try:
                for line in query.lines(run.read(entry, check=False)):
                    if line is None:
                        found.problems.append(f"{entry.path} may match in a line of over 4 MiB, which was not read.")
                    for hit in filter(in_range, query.hits(line or b"", run.manifest.policy.message_types)):
                        first, count = first or hit, count + 1
            except OSError as error:
                found.problems.append(f"Cannot search {entry.path} of run {run.id}: {cause(error)}.")
        return Match(session, run.id, first, count) if first else None

    tasks = []
    for run in found.runs:
        spoken: dict[str, list[Entry]] = {}
        for entry in run.manifest.files:
            if entry.role in (TRANSCRIPT, LOG):
                spoken.setdefault(entry.key, []).append(entry)
        tasks += [
            (run, session, spoken[session.id])
            for session in run.manifest.sessions
            if session.id in spoken and (not names or projects.includes(names, places(session)))
        ]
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
