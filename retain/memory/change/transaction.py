"""Carrying out a change. No other code writes to a store, or to an outside file for a memory command.

1. The store is recorded as it is, and the snapshot of the result is written to the history, on no branch yet.
2. The intent is recorded.
3. Each new content is written beside its file, synced and read back.
4. Each takes its file's place, and the old content stays beside it.
5. All is read back, and the branch moves to the new snapshot. From then on the change counts.
6. The old contents and the intent are cleared away.

A fault or Ctrl-C before step 5 takes the change back at once. After a kill, the next command settles it.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from retain.base import fs
from retain.base.errors import RetainError, StoppedError, cause
from retain.base.printable import printable
from retain.memory.change import intent as intents
from retain.memory.change import locking, preparation
from retain.memory.change.change import Change, StaleError
from retain.memory.change.changing_file import ChangedMeanwhileError
from retain.memory.change.ending import Ending, Settlement
from retain.memory.change.intent import Intent, Phase
from retain.memory.change.preparation import Prepared
from retain.memory.history.branches import branch_of
from retain.memory.history.recorder import Recorder
from retain.memory.history.repository import History
from retain.memory.history.snapshots import Snapshot, from_record
from retain.memory.index.parsed import Index


class Written(NamedTuple):
    snapshot: Snapshot
    warnings: list[str]  # about what other programs did meanwhile


def carry_out(recorder: Recorder, change: Change, found: Index) -> Written:
    """`found` is the store as it is now. The caller holds the lock."""
    branch = branch_of(change.base.path)
    if intents.on_file(branch):
        raise RetainError(f"An earlier change to {printable(change.base.path)} is not settled. Nothing was written.")
    prepared = None
    try:
        _announce()
        prepared = preparation.prepare(recorder, change, found)
        ending = _write(recorder.history, Intent(branch, Phase.STAGING, prepared.plan), prepared)
    except (OSError, ChangedMeanwhileError, KeyboardInterrupt) as fault:
        ending = _after_fault(recorder.history, branch, prepared, fault)
    assert prepared  # or the change could not have been completed
    return Written(prepared.snapshot, ending.warnings)


def _announce() -> None:
    """Make the folder of intents. Seeing it, the next command clears the temporary files that a kill leaves."""
    intents.folder().mkdir(0o700, exist_ok=True)
    fs.sync_folder(intents.folder().parent)


def _write(history: History, intent: Intent, prepared: Prepared) -> Ending:
    intent.write()
    settlement = Settlement(history, intent)
    store = Path(from_record(intent.plan.place))
    for folder in (Path(from_record(text)) for text in intent.plan.new_folders):
        is_for_the_store = folder.is_relative_to(store) or store.is_relative_to(folder)
        fs.extended(folder).mkdir(0o700 if is_for_the_store else 0o777, exist_ok=True)
    for file, data in zip(settlement.files, prepared.contents, strict=True):
        if data is not None:
            with _working_on(file.path):
                file.stage(data)
    settlement.sync_folders()
    intent.enter(Phase.WRITING)
    for file in settlement.files:
        with _working_on(file.path):
            file.write()
    return settlement.complete()


@contextmanager
def _working_on(path: Path) -> Iterator[None]:
    """Have a fault name the user's file, and not the spare one beside it."""
    try:
        yield
    except OSError as error:
        error.filename = fs.plain(path)
        raise
    except ChangedMeanwhileError:
        raise ChangedMeanwhileError(preparation.changed_meanwhile(path)) from None


def _after_fault(history: History, branch: str, prepared: Prepared | None, fault: BaseException) -> Ending:
    """Raises an error that says what became of the change. Returns only if it was completed all the same."""
    kind, what_happened, next_step = _explain(fault)
    records = intents.on_file(branch)
    if not records:
        # Either the intent was never recorded, or Ctrl-C came just after it had been cleared away.
        head = history.head(branch)
        if prepared and head and head.id == prepared.snapshot.id:
            return Ending(completed=True, changed_by_others=[], kept_copies=[])
        raise kind(f"{what_happened} Nothing was written. {next_step}".strip())
    intent = Intent.read(records[0])
    try:
        ending = Settlement(history, intent).abandon()
    except (OSError, RetainError) as error:
        raise kind(
            f"{what_happened} That stopped {locking.name_of(intent)}. {locking.unsettled(intent, error)}"
        ) from None
    except KeyboardInterrupt:
        raise StoppedError(f"Interrupted again. The next memory command settles {locking.name_of(intent)}.") from None
    if not ending.completed:
        raise kind(f"{what_happened} That stopped {locking.name_of(intent)}. {ending.account} {next_step}".strip())
    if kind is StoppedError:
        raise kind(f"It was too late to stop {locking.name_of(intent)}. {ending.account}")
    return ending


def _explain(fault: BaseException) -> tuple[type[RetainError], str, str]:
    """The error to raise, what happened, and the user's next step."""
    if isinstance(fault, OSError):
        place = f" {printable(fs.plain(fault.filename))}" if fault.filename else ""
        is_the_disks = fault.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT)
        suspect = "the disk and its free space" if is_the_disks else "that path and its permissions"
        return RetainError, f"Cannot write{place}: {cause(fault)}.", f"Check {suspect}, and try again."
    if isinstance(fault, ChangedMeanwhileError):
        return StaleError, str(fault) or "A file changed meanwhile.", "Run the command again."
    return StoppedError, "Interrupted.", ""
