"""Bringing the changes that were cut short to an end. Every memory command and every hook does this first."""

import os

from retain.base import own_folders


def repair_interrupted(*, wait: bool = True, repeat: bool = True) -> list[str]:
    """Complete each, or take it back, and say which. Most often there is none, and then nothing more is imported.

    With `wait`, a change that is still under way can end first, so that the caller sees none of it or all. Without
    `repeat`, nothing is said of one that still cannot be brought to an end.
    """
    if not os.path.exists(own_folders.changes_dir()):
        return []
    from contextlib import closing

    from retain.memory.change import locking
    from retain.memory.history.repository import History

    notices: list[str] = []
    with closing(History(own_folders.history_dir())) as history:
        locking.repair_interrupted(history, notices.append, locking.WAIT if wait else 0, repeat=repeat)
    return notices
