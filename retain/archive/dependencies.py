"""The sessions that others rest on: a restore brings them along, and what takes them away names who needs them."""

import os

from retain.archive import catalogue, contents, lookup
from retain.archive.contents import Contents
from retain.archive.manifest import Entry
from retain.archive.run_or_copy import ArchivedFile, RunOrCopy
from retain.base import units
from retain.sessions import dependencies, installed_agents
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.dependencies import Dependent
from retain.sessions.folder_contents import FolderContents


def needed_by(
    folder: AgentFolder, found: FolderContents, files: list[ArchivedFile], *, at_home: bool
) -> tuple[list[ArchivedFile], list[str]]:
    """The files of all that these sessions need, and that is not in place. Also returns what to say of it."""
    if not folder.agent.has_dependencies:
        return [], []
    own = list(dict.fromkeys(file.holder for file in files))
    held = _held_within_reach(folder, own)
    known = held.catalogue()
    archived = set(known.archived_keys)
    records: list[Dependent] = [record for holder in [*own, *held.holders] for record in holder.sessions]
    everyone = [*records, *found.sessions]
    wanted = {file.entry.key for file in files}
    in_place = {session.key for session in found.sessions}
    needed = dependencies.reached(wanted, dependencies.needs(everyone)) - wanted
    if at_home:
        needed -= in_place
    brought = sorted(needed & archived)
    more = [file for key in brought for file in catalogue.newest_files(folder, known, key)]

    said = []
    if more:
        said.append(f"Also restored, as the earlier history, a parent or a subagent: {units.some(brought, 3)}.")
    bases = dependencies.reached(wanted, {session.key: set(session.bases) for session in everyone if session.bases})
    if missing := sorted((bases & needed) - archived):
        where = "only in the agent's folder" if in_place.issuperset(missing) else "in no archive within reach"
        said.append(f"A fork cannot be resumed without {units.some(missing, 3)}, which is {where}.")
    if at_home:
        in_both = sorted(bases & in_place & archived)
        said += _about_shorter_in_place(found, [known.newest_archived(base).lead for base in in_both])
    return more, said


def _held_within_reach(folder: AgentFolder, own: list[RunOrCopy]) -> Contents:
    """What the reachable archives have, and the archives of these holders."""
    archives = [*lookup.reachable(folder), *(holder.archive for holder in own)]
    by_root = {archive.root: archive for archive in archives if archive}
    return contents.of_archives(list(by_root.values()), [])


def _about_shorter_in_place(found: FolderContents, archived: list[Entry]) -> list[str]:
    size_in_place = {session.lead.path: session.lead.size for session in found.sessions}
    return [
        f"The archive has a longer {entry.path} than the one in place, and a fork may need its end. If the "
        "fork does not resume, move that file out of the folder, and restore again."
        for entry in archived
        if entry.path in size_in_place and size_in_place[entry.path] < entry.size
    ]


def dependent_forks(
    folder: AgentFolder, taken: set[str], staying: list[RunOrCopy], *, even_in_place: bool
) -> list[str]:
    """The forks, in place or in these holders, that need one of the `taken` sessions, which are leaving the archive."""
    if not taken:
        return []
    records: list[Dependent] = [record for holder in staying for record in holder.sessions]
    folders = [
        each for each in installed_agents.every(folder) if each.agent.has_dependencies and os.path.isdir(each.root)
    ]
    in_place = [session for each in folders for session in each.survey().sessions]
    if not even_in_place:
        taken = taken - {session.key for session in [*records, *in_place]}
    return sorted(dependencies.reached(taken, dependencies.forks_by_base([*records, *in_place])) - taken)


def caution_about(forks: list[str]) -> str:
    """For advice to remove files by hand. It is empty, or a sentence that ends in a space."""
    return f"The fork {units.some(forks)} cannot be resumed without it. " if forks else ""
