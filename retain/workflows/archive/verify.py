"""`retain archive verify`."""

import threading
from collections.abc import Callable
from pathlib import Path

from retain.archive import verify
from retain.archive.verify import Fault
from retain.workflows.archive.list import Runs
from retain.workflows.steps import lookup


def check(found: Runs, whole: bool, stop: threading.Event, advance: Callable[[int], object]) -> list[Fault]:
    faults = [fault for run in found.runs for fault in verify.check(run, advance, stop.is_set)]
    homes = {home.root: home for run in found.runs if (home := lookup.archive_of(Path(run.manifest_path)))}
    return faults + [fault for home in homes.values() if whole for fault in verify.outside_runs(home)]
