"""What keeps a Codex thread in place now: it is open, it is pinned, or it has just been forked."""

import math
import os
import time
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

from retain.agents.codex import layout, locks, rollout, threads
from retain.agents.protocol import EVERY_ID, Liveness
from retain.base import fs, units
from retain.base.errors import RetainError, cause


def read(root: Path) -> Liveness:
    try:
        live = locks.open_threads(root) if locks.are_used(root) else _held_open(root, int(time.monotonic()))
    except OSError as error:
        problem = f"Cannot tell which sessions are open, by {root / layout.LOCKS}: {cause(error)}. All stay."
        return Liveness(blind_since=-math.inf, problems=(problem,))
    try:
        pinned = threads.pinned(root)
    except RetainError as error:
        problem = f"{error} Its pins are not known, so every session stays."
        return Liveness(frozenset(live), in_doubt=(EVERY_ID,), problems=(problem,))
    return Liveness(frozenset(live), pinned=pinned, newly_forked=_newly_forked(root))


@lru_cache(maxsize=1)
def _held_open(root: Path, second: int) -> set[str]:
    """A client that takes no locks still keeps its rollouts open. A look at all processes serves for one `second`."""
    import psutil

    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):  # Windows does not give even the name of some processes
            if process.name().lower().startswith("codex"):
                names = (layout.ROLLOUT.fullmatch(os.path.basename(file.path)) for file in process.open_files())
                found |= {name["thread"] for name in names if name}
    return found


def _newly_forked(root: Path) -> frozenset[str]:
    """A fork is filed under the day on which it is made, by the clock of a place that may be another than ours."""
    found: set[str] = set()
    for day in (units.now() + timedelta(days=shift) for shift in (-1, 0, 1)):
        with suppress(OSError), os.scandir(fs.extended(root / layout.SESSIONS / f"{day:%Y/%m/%d}")) as entries:
            for entry in (entry for entry in entries if entry.name.endswith(".jsonl")):
                with suppress(OSError):
                    found.update(_bases_of(entry.path, entry.stat().st_size))
    return frozenset(found)


@lru_cache(maxsize=16_384)
def _bases_of(path: str, size: int) -> tuple[str, ...]:
    return rollout.bases_of(path)
