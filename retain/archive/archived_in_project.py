"""How many sessions of one project are only in the archive."""

import os
from collections.abc import Iterable
from itertools import takewhile

from retain.archive import lookup
from retain.archive.holders import Stored
from retain.archive.relocating import Relocator
from retain.archive.runs import Run
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.policy import TRANSCRIPT
from retain.sessions.session import BY_MESSAGE


def count(folder: AgentFolder, project_folder: str, since: str) -> int:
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
                path = relocator.file(Stored(run, entry)).entry.path
                if folder.tree.project_of(path) == project_folder and not os.path.lexists(folder.tree.at(path)):
                    found.add(entry.key)
    return found
