"""`retain archive list`."""

from pathlib import Path
from typing import NamedTuple

from retain.archive.runs import Run
from retain.workflows.steps import lookup
from retain.workflows.steps.agent_folder import AgentFolder


class Runs(NamedTuple):
    runs: list[Run]  # newest first
    problems: list[str]


def find_runs(folder: AgentFolder, archive: Path | None, name: str | None = None) -> Runs:
    """The named run, or else every run of every known archive."""
    problems: list[str] = []
    if name:
        return Runs([Run.open(lookup.manifest_of(folder, name, archive, problems.append))], problems)
    archives = lookup.archives(folder, archive, problems.append)
    return Runs(list(lookup.all_runs(archives, problems.append)), problems)
