"""`retain archive verify`."""

import threading
from collections.abc import Callable
from pathlib import Path

from retain.archive import verify
from retain.archive.verify import Fault
from retain.workflows.archive.list import Runs
from retain.workflows.steps import lookup


def check(found: Runs, stop: threading.Event, advance: Callable[[int], object], *, whole_archives: bool) -> list[Fault]:
    """With `whole_archives`, whatever lies among the runs and is no run is a fault too."""
    faults = [fault for run in found.runs for fault in verify.check(run, advance, stop.is_set)]
    if whole_archives:
        holders = (lookup.archive_of(Path(run.manifest_path)) for run in found.runs)
        archives = {archive.root: archive for archive in holders if archive}
        for archive in archives.values():
            faults += verify.outside_runs(archive)
    return faults
