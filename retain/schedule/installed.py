"""The schedule that is on file: its job, and its standing approval."""

import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from retain.base import config, denial, own_folders, shell
from retain.base.errors import RetainError
from retain.base.state_file import OnDamage, StateFile
from retain.schedule import backends
from retain.schedule import job as jobs
from retain.schedule.job import Job
from retain.sessions.agent_folder import AgentFolder, open_folder
from retain.sessions.retention import standing_approval
from retain.sessions.retention.standing_approval import Scope, StandingApproval

DEFAULT_TIME = "12:30"  # cron does not catch up, and a laptop is more often awake by day


class Schedule(msgspec.Struct, frozen=True):
    version: int
    job: Job
    approval: StandingApproval


def path() -> Path:
    return own_folders.data_dir() / "schedule.json"


def schedule_file() -> StateFile[Schedule | None]:
    """Whoever writes it holds the lock `state`, so that the scheduler's job and the approval change together."""
    advice = "Approve again with `retain schedule install`."
    return StateFile(path(), Schedule, lambda: None, lock=None, on_damage=OnDamage.STOP, advice=advice)


def load() -> Schedule | None:
    return schedule_file().load()


def load_if_sound() -> Schedule | None:
    return schedule_file().load_if_readable()


def in_force(approval: StandingApproval) -> list[Scope]:
    """Less those of the agents that the configuration has come to ignore."""
    with suppress(RetainError):  # a run reports that, once it has recorded the notes
        settings = config.load()
        return [scope for scope in approval.scopes if not settings.of_agent(scope.policy.client.name).ignore]
    return approval.scopes


def folder_of(scope: Scope) -> AgentFolder:
    denial.require_access(Path(scope.claude_dir))
    folder = open_folder(Path(scope.claude_dir), scope.chosen_policy)
    denial.require_access(folder.tree.projects)
    return folder


def scope_of(folder: AgentFolder) -> Scope:
    settings = folder.config
    return Scope(
        claude_dir=str(folder.root),
        archive=str(folder.archive_root or ""),
        compress=settings.compress,
        allow_same_volume=settings.allow_same_volume,
        allow_volatile=settings.allow_volatile,
        allow_write_back=settings.allow_write_back or msgspec.UNSET,
        chosen_policy=folder.chosen_policy,
        policy=folder.policy,
        copy_recent=settings.copy_recent or msgspec.UNSET,
        replica=settings.replica or msgspec.UNSET,
        allow_unencrypted=bool(settings.replica and settings.allow_unencrypted) or msgspec.UNSET,
    )


def differences(approved: Scope, today: Scope, unmentioned: Container[str] = ()) -> list[str]:
    copies_are_new = today.copy_recent and not approved.copy_recent
    return [
        *(["copies of what stays in place were turned on"] if copies_are_new else []),
        *standing_approval.blocking_changes(approved, today),
        *standing_approval.new_risks(approved, today),
        *standing_approval.widenings(approved.policy, today.policy, unmentioned),
    ]


def about(scope: Scope, among: list[Scope], text: str) -> str:
    """With the agent's name in front, where there are several."""
    return f"{scope.policy.client.title}: {text}" if len(among) > 1 else text


def about_each(said: list[tuple[Scope, str]], among: list[Scope]) -> list[str]:
    """What holds for every agent is said once, and with no name."""
    for_all = {text for _, text in said if all((scope, text) in said for scope in among)}
    return list(dict.fromkeys(text if text in for_all else about(scope, among, text) for scope, text in said))


def job_for(backend: str | None, at: str | None, every: str | None) -> Job:
    """What is not given stays as it was installed."""
    earlier = load_if_sound()
    every_hours = jobs.DAILY
    if earlier:
        backend = backend or earlier.job.backend
        at = at or f"{earlier.job.hour}:{earlier.job.minute:02}"
        every_hours = earlier.job.every_hours
    time = jobs.parse_time(at or DEFAULT_TIME)
    if every:
        every_hours = jobs.parse_period(every)
    command = shell.own_command("schedule", "run", windowless=True)
    if any(re.search(r"[\x00-\x1f]", word) for word in command):
        raise RetainError("A scheduler cannot take a path with a control character. Move retain or its data folder.")
    return Job(backends.choose(backend), command, time.hour, time.minute, every_hours)
