"""`retain archive show`."""

from pathlib import Path

from retain.archive.runs import Run
from retain.workflows.steps import lookup
from retain.workflows.steps.agent_folder import AgentFolder


def open_run(folder: AgentFolder, archive: Path | None, name: str) -> Run:
    """`name` is a run id, the start of one, or the path of a manifest."""
    return Run.open(lookup.manifest_of(folder, name, archive, lambda problem: None))
