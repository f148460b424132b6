"""`retain init`: checking an archive and a window, and saving them."""

from typing import NamedTuple

from retain.archive import destination, run_size
from retain.archive.destination import ArchiveChoice, Destination
from retain.base import config, fs, units
from retain.base.errors import RetainError, UsageError
from retain.housekeeping import bookkeeping, space
from retain.replica import settings as replica_settings
from retain.replica.settings import ChosenReplica
from retain.sessions import agent_folder, installed_agents
from retain.sessions import policy as policies
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents


class Setup(NamedTuple):
    folder: AgentFolder
    survey: FolderContents
    destination: Destination
    values: dict[str, str | bool]  # the keys to save in the configuration

    @property
    def older_than(self) -> str:
        key = policies.window_key(self.folder.config, self.folder.agent)
        return str(self.values.get(key, self.folder.policy.older_than))

    @property
    def agents_with_that_window(self) -> list[str]:
        """By their titles."""
        sharing = policies.sharing_the_window(self.folder.config, self.folder.agent)
        others = agent_folder.other_agents(self.folder._replace(is_alone=False))
        return [agent.title for agent in [self.folder.agent, *others] if agent is self.folder.agent or agent in sharing]

    @property
    def copy_recent(self) -> bool:
        return bool(self.values.get("copy_recent", self.folder.config.copy_recent))

    @property
    def warnings(self) -> list[str]:
        if self.destination.same_volume and not self.destination.compress:
            return ["A plain move on one volume frees 0 B. --compress does free space."]
        return []


def prepare(
    folder: AgentFolder, choice: ArchiveChoice, older_than: str | None, copy_recent: bool | None = None
) -> Setup:
    window = {}
    retry = ["init", *folder.flags]
    if older_than is not None:
        units.parse_age(older_than)  # which refuses a bad one
        window[policies.window_key(folder.config, folder.agent)] = older_than.strip()
        retry += ["--older-than", older_than]
    where = destination.choose(folder, choice, retry)
    if not where:
        raise UsageError("\n".join(["Choose a folder for the archive.", *destination.suggestions(folder)]))
    found = folder.survey()
    destination.check_apart(where, found)
    for other in installed_agents.others(folder):
        if where.archive.root.is_relative_to(other.root):
            raise RetainError(f"The archive {where.archive.root} is inside {other.root}. Choose a folder outside it.")
    if shortage := space.shortage(folder, found, where, run_size.OPENING):
        raise RetainError(f"Nothing was changed. {shortage}")
    values: dict[str, str | bool] = {
        "archive": fs.plain(where.archive.root),
        **window,
        "compress": where.compress,
        "allow_same_volume": where.allow_same_volume,
        "allow_volatile": where.allow_volatile,
    }
    # The key is left out until it is needed. Once it is there, it must not carry over to another archive.
    if where.allow_write_back or folder.config.allow_write_back:
        values["allow_write_back"] = where.allow_write_back
    if copy_recent is not None:
        values["copy_recent"] = copy_recent
    return Setup(folder, found, where, values)


def choose_replica(setup: Setup, spec: str, allow_unencrypted: bool) -> ChosenReplica:
    apart_from: list[fs.AnyPath] = [setup.destination.archive.root, setup.folder.root]
    return replica_settings.choose(
        setup.folder.config, spec, allow_unencrypted=allow_unencrypted, apart_from=apart_from
    )


def about_replica(setup: Setup, replica: ChosenReplica) -> list[str]:
    warnings = [replica_settings.KEEP_THE_PASSWORD] if replica.kind.is_encrypted else []
    if not setup.copy_recent:
        warnings.append("Without --copy-recent the archive has no recent session, and so nor has the replica.")
    return warnings


def create_archive(setup: Setup) -> None:
    if setup.destination.is_new and not setup.destination.archive.exists:
        setup.destination.archive.create()


def carry_out(setup: Setup) -> list[str]:
    """Returns warnings."""
    with space.room_for_a_run(setup.destination, 0):
        create_archive(setup)
        config.update(setup.values)
        bookkeeping.remember(setup.folder, setup.survey, setup.destination.archive.root)
        warnings = bookkeeping.snapshot(setup.folder, "init")
        for other in installed_agents.others(setup.folder):
            warnings += bookkeeping.snapshot(other, "init")
    space.refill_reserves(setup.destination, setup.survey)
    return warnings
