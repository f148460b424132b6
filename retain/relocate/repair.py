"""Repairing all that was cut short: changes to knowledge, and then a move, which is made of such changes."""

import os

from retain.base import own_folders
from retain.memory.change import cut_short


def repair_interrupted(*, wait: bool = True, repeat: bool = True) -> list[str]:
    """As `cut_short.repair_interrupted`. Without `repeat`, a move waits for the next command or session."""
    notices = cut_short.repair_interrupted(wait=wait, repeat=repeat)
    if repeat and os.path.exists(own_folders.unfinished_move()):
        from retain.relocate import taking_back  # late, since there is hardly ever one

        notices += taking_back.repair_interrupted()
    return notices
