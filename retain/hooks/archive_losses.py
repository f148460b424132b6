"""What a session start says of all that an archive has lost. Each loss is told once, and `status` goes on naming it."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from retain.archive import expected, layout
from retain.base import fs, told
from retain.base.errors import RetainError

_MOST_RECORDS = 200  # that are looked for, since the archive may be on a slow share


def news(claude_dir: Path) -> list[str]:
    lines = []
    for root in expected.with_other_archives([]):
        with suppress(OSError, RetainError):  # `status` reports an archive that cannot be looked at
            is_there = os.path.lexists(fs.extended(root / layout.MARKER))
            if is_there and told.peek(claude_dir, str(root), _in_doubt(root)):
                lines += _tell(claude_dir, root)
    return lines


def _in_doubt(root: Path) -> dict[str, datetime]:
    record, listed = expected.load(root), set(expected.names_in(root))
    looked_for = sorted(record.parts, reverse=True)[:_MOST_RECORDS]
    listed -= {name for name in looked_for if not expected.stamp_of(root, name)}
    return {name: part.noted for name, part in record.parts.items() if name not in listed or part.faults or part.lost}


def _tell(claude_dir: Path, root: Path) -> list[str]:
    # These are slow to load, and are needed only once something seems to be gone.
    from retain.archive import lookup, stocktaking
    from retain.housekeeping import mending
    from retain.sessions.agent_folder import open_claude_folder

    folder = open_claude_folder()
    stocks = stocktaking.take(lookup.reachable(folder), look_inside=False)
    losses = [loss for stock in stocks if stock.archive.root == root for loss in stock.losses]
    if not told.untold(claude_dir, str(root), {loss.name: loss.part.noted for loss in losses}):
        return []
    why, fix = mending.advice(folder, losses)
    return [f"The archive {root} has a loss. {stocktaking.summary(losses)} {why} {fix}"]
