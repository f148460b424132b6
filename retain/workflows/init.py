"""`retain init`."""

from typing import NamedTuple

from retain import config
from retain.archive import manifest
from retain.classify.survey import Survey
from retain.errors import UsageError
from retain.system import fs, units
from retain.workflows.steps import destination
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.destination import Choice, Destination


class Setup(NamedTuple):
    folder: AgentFolder
    survey: Survey
    destination: Destination
    values: dict[str, str | bool]

    @property
    def older_than(self) -> str:
        return str(self.values.get("older_than", self.folder.policy.older_than))


def prepare(folder: AgentFolder, choice: Choice, older_than: str | None) -> Setup:
    window = {} if older_than is None else {"older_than": older_than.strip()}
    if older_than is not None:
        units.parse_age(older_than)
    where = destination.choose(
        folder, choice, ["init", *folder.flags, *(["--older-than", older_than] if older_than else [])]
    )
    if not where:
        raise UsageError("\n".join(["Choose a folder for the archive.", *destination.suggestions(folder)]))
    found = folder.survey()
    destination.check_apart(where, found)
    destination.check_room(where, manifest.record_size(0))
    values: dict[str, str | bool] = {
        "archive": fs.plain(where.archive.root),
        **window,
        "compress": where.compress,
        "allow_same_volume": where.allow_same_volume,
        "allow_volatile": where.allow_volatile,
    }
    return Setup(folder, found, where, values)


def carry_out(setup: Setup) -> list[str]:
    """Returns warnings."""
    if setup.destination.is_new:
        setup.destination.archive.create()
    config.update(setup.values)
    setup.folder.remember(setup.survey, setup.destination.archive.root)
    return setup.folder.snapshot("init")
