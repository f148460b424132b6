"""`retain archive verify`."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from retain.archive import verify
from retain.archive.contents import Contents
from retain.archive.copies.stored import Copies, Copy
from retain.archive.verify import Fault
from retain.base import fs, units
from retain.base.errors import RetainError
from retain.sessions import last_seen


def check(found: Contents, stop: threading.Event, advance: Callable[[int], object]) -> list[Fault]:
    """In a whole archive, whatever lies among the runs or the copies and is neither is a fault too."""
    faults = [fault for run in found.runs for fault in verify.check(run, advance, stop.is_set)]
    faults += verify.check_copies(found.copies, advance, stop.is_set)
    for archive in found.archives:
        faults += verify.outside_runs(archive)
        faults += [fault for copies in Copies.all_in(archive) for fault in verify.without_record(copies)]
    if found.archives and not stop.is_set():
        faults += _in_the_history(found)
    if not stop.is_set():
        _note_damaged_copies(found.copies, faults)
    return faults


def _in_the_history(found: Contents) -> list[Fault]:
    from retain.memory.history import upkeep  # late, since dulwich is slow to load

    faults = []
    for damage in upkeep.damage((archive.root for archive in found.archives), deep=True):
        where = "" if damage.is_own else " on the machine that it belongs to"
        why = f"{units.some(damage.faults, 3)}; `retain memory snapshot --thorough`{where} mends what it can"
        faults.append(Fault(verify.DAMAGED, str(damage.repository), why))
    return faults


def _note_damaged_copies(copies: list[Copy], faults: list[Fault]) -> None:
    """So that `status` does not count them, and the next copy from this machine writes them anew."""
    damaged = {fault.path for fault in faults if fault.kind == verify.DAMAGED}
    if not damaged:
        return
    for copy in copies:
        root = Path(copy.claude_dir)
        is_own = copy.id == Copies.own(copy.archive, root).id
        if is_own and any(fs.plain(copy.folder / entry.stored) in damaged for entry in copy.entries):
            with suppress(OSError, RetainError), last_seen.editing(root) as known:
                known.damaged = sorted({*known.damaged, copy.record.key})
