"""`retain archive search`: each run and copy is read with the agent of its own policy."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from retain.agents.protocol import Agent, TranscriptFile
from retain.agents.reading import Reading
from retain.archive import catalogue
from retain.archive.catalogue import ArchivedState, Catalogue
from retain.archive.contents import Contents
from retain.archive.copies.stored import Copy
from retain.archive.holders import Holder
from retain.archive.lookup import places
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.relocating import Relocator
from retain.base.errors import RetainError, UsageError, cause
from retain.search.search import Hit, Query
from retain.sessions.policy import LOG, TRANSCRIPT
from retain.sessions.retention import projects

_SEARCHERS = 2  # each may hold a long line several times over


class Match(NamedTuple):
    session: SessionRecord
    run: str  # or the id of the copies
    hit: Hit
    total: int
    restore_flags: list[str]  # what `archive restore` needs to bring back this state, and not a later one


class _Stored(NamedTuple):
    """The transcript and the logs of one state of a session."""

    state: ArchivedState
    agent: Agent
    session: SessionRecord
    entries: list[Entry]

    @property
    def holder(self) -> Holder:
        return self.state.holder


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
        total = 1 + sum(1 for _ in hits)
        return Match(stored.session, stored.holder.id, first, total, _restore_flags(stored, known))

    known = found.catalogue()
    tasks = [stored for key in known.archived_keys for stored in _to_search(known, key, found.problems)]
    tasks = [stored._replace(session=relocator.record(stored.holder, stored.session)) for stored in tasks]
    if names:
        tasks = [stored for stored in tasks if projects.includes(names, places(stored.session), stored.agent)]
    if names and not tasks:
        raise RetainError(f"No archived session belongs to '{names[0]}'. `retain archive list --sessions` lists them.")
    matches: dict[tuple[str, str | None], Match] = {}
    with ThreadPoolExecutor(_SEARCHERS) as pool:
        try:
            for stored, match in zip(tasks, pool.map(one, tasks), strict=True):
                if match:
                    newest = known.newest_archived(stored.state.key)
                    is_apart = stored.holder is not newest.holder and not catalogue.same_session(stored.state, newest)
                    matches.setdefault((match.session.id, match.run if is_apart else None), match)
        finally:
            pool.shutdown(cancel_futures=True)
    return sorted(matches.values(), key=lambda match: match.session.last_active, reverse=True)


def _restore_flags(stored: _Stored, known: Catalogue) -> list[str]:
    state = stored.state
    if state is known.newest_archived(state.key):
        return []
    return ["--earlier", str(state.earlier)] if state.earlier else ["--run", state.holder.id]


def _to_search(known: Catalogue, key: str, problems: list[str]) -> Iterator[_Stored]:
    """A session's first match counts, so the states that stand come first. Each stored file is in one of them."""
    searched: set[tuple[Holder, Entry]] = set()
    for state in dict.fromkeys([*known.archived(key), *known.held(key)]):
        holder = state.holder
        try:
            agent = holder.policy.client
        except RetainError as error:
            problems.extend({f"Cannot search {holder.label}. {error}"} - set(problems))
            continue
        # A copy also has the versions of logs that were rewritten.
        versions = [entry for entry, _ in holder.versions if entry.role == LOG] if isinstance(holder, Copy) else []
        spoken = [file.entry for file in state.files[:-1] if file.entry.role == LOG] + [state.lead]
        entries = [
            entry
            for entry in dict.fromkeys([*versions, *spoken])
            if entry.role in (TRANSCRIPT, LOG) and (holder, entry) not in searched
        ]
        searched.update((holder, entry) for entry in entries)
        if entries and state.record:
            yield _Stored(state, agent, state.record, entries)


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
