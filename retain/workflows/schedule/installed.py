"""The schedule that is on file: its job, and its standing approval."""

import os
import re
from pathlib import Path

import msgspec

from retain.errors import RetainError
from retain.retention import standing_approval
from retain.retention.standing_approval import Scope, Standing
from retain.schedule import backends
from retain.schedule import job as jobs
from retain.schedule.job import Job
from retain.system import formats, fs, own_folders, shell
from retain.workflows.steps import destination
from retain.workflows.steps.agent_folder import AgentFolder

DEFAULT_TIME = "12:30"  # cron does not catch up, and a laptop is more often awake by day


class Schedule(msgspec.Struct, frozen=True):
    version: int
    job: Job
    approval: Standing


def path() -> Path:
    return own_folders.data_dir() / "schedule.json"


def load() -> Schedule | None:
    advice = "Approve again with `retain schedule install`."
    return formats.read_json(path(), Schedule, advice, 16 * fs.MIB) if os.path.lexists(path()) else None


def load_if_sound() -> Schedule | None:
    try:
        return load()
    except RetainError:
        return None


def scope_of(folder: AgentFolder) -> Scope:
    archive, settings = destination.configured(folder), folder.config
    flags = (settings.compress, settings.allow_same_volume, settings.allow_volatile)
    return Scope(str(folder.root), str(archive.root) if archive else "", *flags, folder.chosen_policy, folder.policy)


def differences(approved: Scope, today: Scope) -> list[str]:
    return [
        *standing_approval.archive_changes(approved, today),
        *standing_approval.widenings(approved.policy, today.policy),
    ]


def job_for(backend: str | None, at: str | None, every: str | None) -> Job:
    """What is not given stays as it was installed."""
    old = earlier.job if (earlier := load_if_sound()) else None
    time = jobs.parse_time(at or (f"{old.hour}:{old.minute:02}" if old else DEFAULT_TIME))
    hours = jobs.parse_period(every) if every else old.every_hours if old else jobs.DAILY
    command = shell.own_command("schedule", "run", windowless=True)
    if any(re.search(r"[\x00-\x1f]", word) for word in command):
        raise RetainError("A scheduler cannot take a path with a control character. Move retain or its data folder.")
    return Job(backends.choose(backend or (old.backend if old else None)), command, time.hour, time.minute, hours)
