"""Letting a copy go once a run holds its bytes, so that a session which has moved is stored once."""

import os
from collections import defaultdict
from contextlib import suppress

from retain.archive import blobs, flush
from retain.archive.copies import commit, writer
from retain.archive.copies.stored import Copies, Copy
from retain.archive.manifest import Entry
from retain.archive.runs import Run
from retain.base import fs
from retain.base.errors import RetainError
from retain.sessions.tree import Tree


def let_go(copies: Copies, run: Run, tree: Tree) -> int:
    """Returns the bytes that this freed in the archive. After any fault, a copy simply stays."""
    if run.manifest.state == "running" or not run.manifest.intact or not os.path.isdir(copies.folder):
        return 0
    moved: dict[str, list[Entry]] = defaultdict(list)
    for entry in run.manifest.moved:
        moved[entry.key].append(entry)
    freed = 0
    for key, entries in moved.items():
        folder = copies.folder_for(key)
        if not os.path.lexists(folder):
            continue
        with suppress(OSError, RetainError), copies.locked(folder.name):
            copy = commit.open_settled(copies, folder)
            # A file that is back in place needs its copy again.
            gone = [entry for entry in entries if not os.path.lexists(tree.at(entry.path))]
            if not copy or not copy.intact or not gone:
                continue
            covered = [version for entry in gone for version in _covered(copy, run, entry)]
            if covered or not copy.record.moved:
                writer.let_go(copy, covered, moved=True)
            freed += sum(entry.stored_size for entry in covered)
    return freed


def _covered(copy: Copy, run: Run, moved: Entry) -> list[Entry]:
    """The copy's versions of a file with which the run's file begins. That is read back from the disk first."""
    versions = [entry for entry in copy.record.files if entry.path == moved.path and entry.size <= moved.size]
    if not versions:
        return []
    with fs.open_regular(run.stored(moved), follow=False) as file:
        flush.forget(file)
    digests = blobs.digests_of_starts(run.read(moved), {entry.size for entry in versions})
    return [entry for entry in versions if digests[entry.size] == entry.sha256]
