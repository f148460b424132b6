"""What the archives hold: their runs, and their copies."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from retain.archive import catalogue, lookup
from retain.archive.catalogue import ArchivedState, Catalogue, LiveState
from retain.archive.copies import stored
from retain.archive.copies.stored import Copies, Copy
from retain.archive.manifest import Entry
from retain.archive.relocating import Relocator
from retain.archive.run_or_copy import ArchivedFile, RunOrCopy
from retain.archive.runs import Archive, Run
from retain.base.errors import RetainError
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.policy import TRANSCRIPT, Policy
from retain.sessions.session import BY_MESSAGE


class Contents(NamedTuple):
    archives: list[Archive]  # empty if one run was named
    runs: list[Run]  # newest first
    copies: list[Copy]
    problems: list[str]
    away: list[Archive]  # those that were used once, and are not there now

    @property
    def holders(self) -> list[RunOrCopy]:
        return [*self.runs, *self.copies]

    def catalogue(self, live: Iterable[LiveState] = ()) -> Catalogue:
        return Catalogue(self.holders, live)

    def of_layout(self, policy: Policy) -> "Contents":
        """Only what comes from folders like this policy's, and so from its agent."""
        return self._replace(
            runs=[run for run in self.runs if run.policy.projects_folder == policy.projects_folder],
            copies=[copy for copy in self.copies if copy.policy.projects_folder == policy.projects_folder],
        )

    @property
    def about_away(self) -> list[str]:
        return [f"Archive {archive.root} is not there, so what it holds is left out." for archive in self.away]


def find(folder: AgentFolder, archive: Path | None, name: str | None = None) -> Contents:
    """All that the known archives hold. With `name`, only that run, or those copies (`copies/86f2d28d-3fa9c01b`)."""
    problems: list[str] = []
    if name and not name.startswith(f"{stored.FOLDER}/"):
        return Contents([], [Run.open(lookup.manifest_of(folder, name, archive, problems.append))], [], problems, [])
    archives, away = lookup.to_read(folder, archive)
    if not name:
        return of_archives(archives, away)
    owners = [owner for each in archives for owner in Copies.all_in(each) if name == owner.id]
    if not owners:
        raise RetainError(f"There are no copies '{name}'. `retain archive list` shows what there is.")
    copies = [copy for owner in owners for copy in owner.each(problems.append)]
    return Contents([], [], copies, problems, [])


def of_archives(archives: list[Archive], away: list[Archive]) -> Contents:
    problems: list[str] = []
    copies = [copy for archive in archives for owner in Copies.all_in(archive) for copy in owner.each(problems.append)]
    return Contents(archives, list(lookup.all_runs(archives, problems.append)), copies, problems, away)


def sessions_of(holder: RunOrCopy) -> list[ArchivedState]:
    """As a list shows them. A run also names the kept sessions that it copied."""
    entries = holder.entries + (holder.manifest.copies or [] if isinstance(holder, Run) else [])
    states = catalogue.states_in(holder, [ArchivedFile(holder, entry) for entry in entries])
    by_key = {state.key: state for state in reversed(list(states)) if state.is_transcript and state.record}
    return [by_key[record.id] for record in holder.sessions if record.id in by_key]


def of_run(run: Run, entries: list[Entry]) -> list[ArchivedFile]:
    """Where these files of a run are. A pinned session's are in its copy, or in the run that has moved it since."""
    elsewhere = set(run.manifest.copies or [])
    archive = run.archive if elsewhere.intersection(entries) else None
    if not archive:
        return [ArchivedFile(run, entry) for entry in entries]
    keys = {entry.key for entry in elsewhere}
    by_path: dict[str, list[tuple[RunOrCopy, Entry]]] = {}
    for holder, versions in _holders_of(archive, keys):
        for version in versions:
            by_path.setdefault(version.path, []).append((holder, version))
    located = (_within(entry, by_path.get(entry.path, [])) if entry in elsewhere else None for entry in entries)
    return [found or ArchivedFile(run, entry) for found, entry in zip(located, entries, strict=True)]


def _holders_of(archive: Archive, keys: set[str]) -> list[tuple[RunOrCopy, list[Entry]]]:
    found: list[tuple[RunOrCopy, list[Entry]]] = []
    for owner in Copies.all_in(archive):
        found += [(copy, copy.record.files) for copy in owner.each(lambda problem: None) if copy.record.key in keys]
    for run in archive.runs(lambda problem: None):
        found.append((run, [entry for entry in run.entries if entry.key in keys]))
    return found


def _within(entry: Entry, candidates: list[tuple[RunOrCopy, Entry]]) -> ArchivedFile | None:
    """The first stored file that begins with these bytes."""
    for holder, version in candidates:
        if version.size >= entry.size:
            found = ArchivedFile(holder, entry, longer=version)
            with suppress(OSError):
                for _ in found.read():
                    pass
                return found
    return None


# How many sessions of one project are only in the archive.


def only_archived_count(folder: AgentFolder, project_folder: str, since: str) -> int:
    """The runs up to the one named `since` are read only if a later one has such a session."""

    def runs() -> Iterable[Run]:
        return lookup.all_runs(lookup.reachable(folder), lambda problem: None)

    if since and not _only_archived(folder, project_folder, takewhile(lambda run: run.folder.name > since, runs())):
        return 0
    return len(_only_archived(folder, project_folder, runs()))


def _only_archived(folder: AgentFolder, project_folder: str, runs: Iterable[Run]) -> set[str]:
    relocator, found = Relocator(folder), set()
    for run in runs:
        spoken = {record.id for record in run.sessions if record.dated_by == BY_MESSAGE}
        for entry in run.manifest.moved:
            if entry.role == TRANSCRIPT and entry.key in spoken:
                path = relocator.file(ArchivedFile(run, entry)).entry.path
                if folder.tree.project_of(path) == project_folder and not os.path.lexists(folder.tree.at(path)):
                    found.add(entry.key)
    return found
