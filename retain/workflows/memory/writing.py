"""Writing a change that the user has agreed to."""

from retain.memory.change import locking, transaction
from retain.memory.change.change import Change
from retain.memory.change.locking import Notify
from retain.memory.change.transaction import Written
from retain.memory.history import recorder as recording
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.workflows.memory.stores import Stores


def write_change(stores: Stores, change: Change, notify: Notify) -> Written:
    written = None
    try:
        with recording.opened(stores.claude_dir) as recorder, locking.locked(recorder.history, notify):
            # The question may have waited for hours, so the store is read again.
            written = transaction.carry_out(recorder, change, Index(storage.read(change.base.path)))
    except KeyboardInterrupt:
        if written is None:
            raise
    # After a Ctrl-C that came too late to stop anything, the user still needs the result and its undo.
    return written
