"""The space that a move would take and free."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from retain.archive import blobs, run_size, volumes
from retain.archive.copies.stored import Copies
from retain.archive.destination import WSL_KEEPS_SPACE, Destination
from retain.base import fs
from retain.sessions.retention.copying import ToCopy
from retain.sessions.session import Session
from retain.sessions.tree import Tree

_SAMPLES = 16


def stored_ratio(tree: Tree, sessions: Sequence[Session | ToCopy]) -> float:
    """What compression would leave of each byte, from samples spread evenly over the bytes."""
    files = [(file.path, file.size) for session in sessions for file in session.files]
    ends = list(accumulate(size for _, size in files))
    if not ends or not ends[-1]:
        return 1.0
    # Cut all the bytes into equal parts, and take the file that holds the middle of each.
    middles = [ends[-1] * (2 * part + 1) // (2 * _SAMPLES) for part in range(_SAMPLES)]
    picks = [files[bisect(ends, middle)] for middle in middles]
    return blobs.sampled_ratio((tree.at(path), size) for path, size in picks)


def caveats(source: Path) -> list[str]:
    """What must be said beside any figure of space that is freed at this path."""
    return [WSL_KEEPS_SPACE] if volumes.is_wsl_disk(volumes.of(source)) else []


def freed_by(root: Path, moves: list[Session], copied: int, where: Destination | None, ratio: float) -> int:
    """A file with another hard link frees nothing. On one volume a session takes room, unless its copy has already."""
    freed = sum(file.size for session in moves for file in session.files if file.links <= 1)
    if not where or not where.same_volume:
        return freed
    sizes = (file.size for session in moves for file in session.files)
    freed -= sum(run_size.overhead(size, int(size * ratio)) for size in sizes)
    copies = Copies.own(where.archive, root)
    if fs.is_folder(copies.folder):
        moves = [session for session in moves if not fs.exists(copies.folder_for(session.key))]
    return max(0, int(freed - (sum(session.size for session in moves) + copied) * ratio))
