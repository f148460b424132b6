"""Reading the archive: its sessions, search and verify."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain.archive import verify
from retain.archive.manifest import Entry, SessionRecord
from retain.archive.runs import Run
from retain.archive.search import Hit, Query
from retain.archive.verify import Fault
from retain.classify.policy import LOG, TRANSCRIPT
from retain.classify.sessions import Place
from retain.errors import RetainError, UsageError, cause
from retain.retention import projects
from retain.system import units
from retain.workflows import finding
from retain.workflows.folder import AgentFolder

_SEARCHERS = 2  # each may hold a long line several times over


class Runs(NamedTuple):
    runs: list[Run]  # newest first
    problems: list[str]


class Match(NamedTuple):
    session: SessionRecord
    run: str
    hit: Hit
    total: int


def runs(folder: AgentFolder, archive: Path | None, name: str | None = None) -> Runs:
    problems: list[str] = []
    if name:
        return Runs([Run.open(finding.manifest_of(folder, name, archive, problems.append))], problems)
    return Runs(list(finding.all_runs(finding.archives(folder, archive, problems.append), problems.append)), problems)


def places(session: SessionRecord) -> list[Place]:
    return [Place(session.project or "", session.cwd)] if session.project or session.cwd else []


def one_id(prefix: str, ids: Iterable[str], advice: str) -> str:
    wanted = Path(prefix.strip().lower()).name.removesuffix(".jsonl")
    found = sorted({id for id in ids if wanted and id.startswith(wanted)})
    if not found:
        raise RetainError(f"There is no session '{prefix}'. {advice}")
    if len(found) > 1:
        raise RetainError(f"'{prefix}' fits the sessions {units.some(found, 3)}. Give more of the id.")
    return found[0]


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


def check(found: Runs, whole: bool, stop: threading.Event, advance: Callable[[int], object]) -> list[Fault]:
    faults = [fault for run in found.runs for fault in verify.check(run, advance, stop.is_set)]
    homes = {home.root: home for run in found.runs if (home := finding.archive_of(Path(run.manifest_path)))}
    return faults + [fault for home in homes.values() if whole for fault in verify.outside_runs(home)]
