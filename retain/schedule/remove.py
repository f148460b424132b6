"""`retain schedule remove`."""

import os

from retain.base.errors import RetainError
from retain.schedule import backends
from retain.schedule.installed import job_for, load_if_sound, path
from retain.schedule.job import Job


def removable(backend: str | None) -> Job | None:
    """The job that is installed, if any. It is found even if its approval was lost."""
    job, earlier = job_for(backend, None, None), load_if_sound()
    if earlier and earlier.job.backend != job.backend:
        raise RetainError(f"The schedule is a {earlier.job.backend} job, and it still runs. Leave out --backend.")
    return job if os.path.lexists(path()) or backends.scheduler(job.backend).probe(job).present else None


def remove(job: Job) -> None:
    path().unlink(missing_ok=True)  # first: a job that cannot be removed then has no approval
    backends.scheduler(job.backend).remove()
