"""`retain archive search`: each run and copy is read with the agent of its own policy."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from retain.agents.protocol import Agent, TranscriptFile
from retain.agents.reading import Reading
from retain.archive.holders import Holder
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.search import Hit, Query
from retain.classify.policy import LOG, TRANSCRIPT
from retain.errors import RetainError, UsageError, cause
from retain.retention import projects
from retain.workflows.steps import listing
from retain.workflows.steps.contents import Contents
from retain.workflows.steps.lookup import places
from retain.workflows.steps.relocating import Relocator
from retain.workflows.steps.titles import Titles

_SEARCHERS = 2  # each may hold a long line several times over


class Match(NamedTuple):
    session: SessionRecord
    run: str  # or the id of the copies
    hit: Hit
    total: int
    restore_flags: list[str]  # what `archive restore` needs to bring back this state, and not a later one


class _Stored(NamedTuple):
    """The transcript and the logs of one session in one run or copy."""

    holder: Holder
    agent: Agent
    session: SessionRecord
    entries: list[Entry]
    earlier: int = 0  # how many versions back it lies in a copy


def search(
    found: Contents,
    relocator: Relocator,
    text: str,
    names: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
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
        return Match(stored.session, stored.holder.id, first, 1 + sum(1 for _ in hits), _restore_flags(stored, latest))

    tasks = [stored for holder in found.holders for stored in _sessions_of(holder, holder.entries, found.problems)]
    # A session's first match counts, so its latest state comes first and the versions that were rewritten come last.
    tasks.sort(key=lambda stored: stored.session.last_active, reverse=True)
    latest = {stored.session.id: stored for stored in reversed(tasks)}
    for copy in found.copies:
        for entry in copy.earlier:
            back = [each for each in copy.earlier if each.path == entry.path].index(entry) + 1
            tasks += [stored._replace(earlier=back) for stored in _sessions_of(copy, [entry], found.problems)]
    tasks = [stored._replace(session=relocator.record(stored.holder, stored.session)) for stored in tasks]
    if names:
        tasks = [stored for stored in tasks if projects.includes(names, places(stored.session), stored.agent)]
    if names and not tasks:
        raise RetainError(f"No archived session belongs to '{names[0]}'. `retain archive list --sessions` lists them.")
    # Two sessions that had one id in turn are told apart by the run that has the earlier.
    apart = {(listed.record.id, listed.holder.id) for listed in listing.latest(found.holders)}
    matches: dict[tuple[str, str | None], Match] = {}
    with ThreadPoolExecutor(_SEARCHERS) as pool:
        try:
            for match in filter(None, pool.map(one, tasks)):
                is_namesake = "--run" in match.restore_flags and (match.session.id, match.run) in apart
                matches.setdefault((match.session.id, match.run if is_namesake else None), match)
        finally:
            pool.shutdown(cancel_futures=True)
    holders, titles = {holder.id: holder for holder in found.runs}, Titles()
    titled = [
        match._replace(session=titles.corrected(holders[match.run], match.session)) if match.run in holders else match
        for match in matches.values()
    ]
    return sorted(titled, key=lambda match: match.session.last_active, reverse=True)


def _restore_flags(stored: _Stored, latest: dict[str, _Stored]) -> list[str]:
    if stored.earlier and stored.entries[-1].role == TRANSCRIPT:
        return ["--earlier", str(stored.earlier)]
    return [] if latest[stored.session.id].holder is stored.holder else ["--run", stored.holder.id]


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
            yield from _hits_in(stored, entry, query, problems)
        except OSError as error:
            problems.append(f"Cannot search {entry.path} of {holder.label}: {cause(error)}.")


def _hits_in(stored: _Stored, entry: Entry, query: Query, problems: list[str]) -> Iterator[Hit]:
    """Only a file with a line that may match is parsed."""
    holder = stored.holder
    unpack = stored.agent.unpacker(entry.path) or iter
    are_too_long = {line is None for line in query.lines(unpack(holder.read(entry, check=False)))}
    if not are_too_long:
        return
    file = TranscriptFile(entry.path, None, entry.role == TRANSCRIPT, holder.policy.message_types)
    has_hit = False
    for hit in query.hits(Reading(stored.agent, file).messages(holder.read(entry, check=False))):
        has_hit = True
        yield hit
    if any(are_too_long) and not has_hit:
        problems.append(f"{entry.path} may match in a line of over 4 MiB, which was read only in part.")
