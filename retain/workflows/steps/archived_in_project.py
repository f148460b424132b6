"""How many sessions of one project are only in the archive."""

import os
from collections.abc import Iterable
from itertools import takewhile

from retain.archive.holders import Stored
from retain.archive.runs import Run
from retain.classify.policy import TRANSCRIPT
from retain.classify.sessions import BY_MESSAGE
from retain.workflows.steps import lookup
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.relocating import Relocator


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
