"""`retain schedule remove`."""

from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.schedule import install as workflow


def command(backend: options.Backend = None, yes: options.Yes = False, as_json: options.Json = False) -> None:
    """Take away the job and its approval."""
    job = workflow.removable(backend)
    if job:
        question = f"Remove retain's {job.backend} job and its approval? The archive stays."
        consent.require(Page(), question, yes=yes, as_json=as_json)
        workflow.remove(job)
    if as_json:
        emit(removed=bool(job))
    else:
        tell(f"Removed the {job.backend} job and its approval." if job else "No schedule is installed.")
