"""`retain schedule install` and `remove`, and the stored schedule."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from retain.errors import RetainError
from retain.retention import standing_approval
from retain.retention.standing_approval import Scope, Standing
from retain.schedule import backends
from retain.schedule import job as jobs
from retain.schedule.job import Job
from retain.system import formats, fs, locks, own_folders, shell
from retain.workflows import destination
from retain.workflows.destination import Choice
from retain.workflows.folder import AgentFolder

DEFAULT_TIME = "12:30"  # cron does not catch up, and a laptop is more often awake by day


class Schedule(msgspec.Struct, frozen=True):
    version: int
    job: Job
    approval: Standing


class Installation(NamedTuple):
    job: Job
    scope: Scope
    earlier: Schedule | None

    @property
    def changes(self) -> list[str]:
        """What the earlier approval did not cover."""
        return differences(self.earlier.approval.scope, self.scope) if self.earlier else []

    @property
    def is_in_place(self) -> bool:
        if not self.earlier or (self.earlier.job, self.earlier.approval.scope) != (self.job, self.scope):
            return False
        probe = backends.scheduler(self.job.backend).probe(self.job)
        return probe.present and not probe.fault


def path() -> Path:
    return own_folders.data_dir() / "schedule.json"


def load() -> Schedule | None:
    advice = "Approve again with `retain schedule install`."
    return formats.read_json(path(), Schedule, advice, 16 * fs.MIB) if os.path.lexists(path()) else None


def _load_if_sound() -> Schedule | None:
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
    old = earlier.job if (earlier := _load_if_sound()) else None
    time = jobs.parse_time(at or (f"{old.hour}:{old.minute:02}" if old else DEFAULT_TIME))
    hours = jobs.parse_period(every) if every else old.every_hours if old else jobs.DAILY
    command = shell.own_command("schedule", "run", windowless=True)
    if any(re.search(r"[\x00-\x1f]", word) for word in command):
        raise RetainError("A scheduler cannot take a path with a control character. Move retain or its data folder.")
    return Job(backends.choose(backend or (old.backend if old else None)), command, time.hour, time.minute, hours)


def prepare(folder: AgentFolder, job: Job) -> Installation:
    where = destination.choose(folder, Choice(), ["init", *folder.flags])
    if not where:
        raise RetainError(
            "\n".join(["A schedule needs an archive. Choose one first.", *destination.suggestions(folder)])
        )
    return Installation(job, scope_of(folder), _load_if_sound())


def install(plan: Installation, approval: Standing) -> list[str]:
    """Returns warnings."""
    scheduler, warnings = backends.scheduler(plan.job.backend), []
    with locks.hold(locks.own("state"), wait=10):
        scheduler.install(plan.job)
        formats.write_json(path(), Schedule(formats.VERSION, plan.job, approval))
    if plan.earlier and plan.earlier.job.backend != plan.job.backend:
        try:
            backends.scheduler(plan.earlier.job.backend).remove()
        except RetainError as error:
            warnings.append(f"The earlier {plan.earlier.job.backend} job could not be removed. {error}")
    probe = scheduler.probe(plan.job)
    fault = probe.fault or probe.doubt or (None if probe.present else "the scheduler does not list it")
    return warnings + ([f"It may not fire: {fault}."] if fault else [])


def removable(backend: str | None) -> Job | None:
    """Also a job whose approval was lost."""
    job, earlier = job_for(backend, None, None), _load_if_sound()
    if earlier and earlier.job.backend != job.backend:
        raise RetainError(f"The schedule is a {earlier.job.backend} job, and it still runs. Leave out --backend.")
    return job if os.path.lexists(path()) or backends.scheduler(job.backend).probe(job).present else None


def remove(job: Job) -> None:
    path().unlink(missing_ok=True)  # first: a job that cannot be removed then has no approval
    backends.scheduler(job.backend).remove()
