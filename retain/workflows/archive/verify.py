"""`retain archive verify`."""

import threading
from collections.abc import Callable

from retain.archive import verify
from retain.archive.copies.stored import Copies
from retain.archive.verify import Fault
from retain.workflows.steps.contents import Contents


def check(found: Contents, stop: threading.Event, advance: Callable[[int], object]) -> list[Fault]:
    """In a whole archive, whatever lies among the runs or the copies and is neither is a fault too."""
    faults = [fault for run in found.runs for fault in verify.check(run, advance, stop.is_set)]
    faults += verify.check_copies(found.copies, advance, stop.is_set)
    for archive in found.archives:
        faults += verify.outside_runs(archive)
        faults += [fault for copies in Copies.all_in(archive) for fault in verify.without_record(copies)]
    return faults
