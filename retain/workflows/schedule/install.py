"""`retain schedule install`."""

from typing import NamedTuple

from retain.classify.sessions import Session
from retain.errors import RetainError
from retain.retention.standing_approval import Scope, Standing
from retain.schedule import backends
from retain.schedule.job import Job
from retain.system import formats, locks
from retain.workflows.plan import Selection, propose
from retain.workflows.schedule.installed import Schedule, differences, load_if_sound, path, scope_of
from retain.workflows.steps import destination
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.destination import Choice


class Installation(NamedTuple):
    job: Job
    scope: Scope
    earlier: Schedule | None
    due: list[Session]  # what a run would move today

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


def require_scheduler(job: Job) -> None:
    """Raises RetainError if the job's scheduler does not answer, as where cron is not installed."""
    backends.scheduler(job.backend).probe(job)


def prepare(folder: AgentFolder, job: Job) -> Installation:
    where = destination.choose(folder, Choice(), ["init", *folder.flags])
    if not where:
        raise RetainError(
            "\n".join(["A schedule needs an archive. Choose one first.", *destination.suggestions(folder)])
        )
    due = propose(folder, Selection(copy_recent=False), None).work.moves
    return Installation(job, scope_of(folder), load_if_sound(), due)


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
    if probe.fault or probe.doubt:
        warnings.append(f"It may not fire: {probe.fault or probe.doubt}.")
    elif not probe.present:
        warnings.append("It may not fire: the scheduler does not list it.")
    return warnings
