"""Transcripts that have a second name among the projects, which is how users share a session between two."""

import os
from collections import defaultdict
from contextlib import suppress

from retain.sessions.policy import TRANSCRIPT
from retain.sessions.scan import LINK, Scan
from retain.sessions.tree import Tree


def linked_transcripts(tree: Tree, scan: Scan) -> set[str]:
    """The paths of those that a symbolic link leads to, or that are hard links of each other.

    A hard link from outside, such as a backup's, does not count: it loses nothing when the transcript moves.
    """
    symbolic = [file.path for file in scan.others if file.rule == LINK and file.path.startswith(tree.prefix)]
    transcripts = [file for file in scan.byproducts if file.role == TRANSCRIPT]
    candidates = {file.path for file in transcripts if symbolic or file.links > 1}
    names: dict[tuple[int, int], list[str]] = defaultdict(list)
    for path in [*symbolic, *candidates]:
        with suppress(OSError):  # a broken link leads to no transcript
            status = os.stat(tree.at(path))
            if status.st_ino:  # some shares number no files
                names[status.st_dev, status.st_ino].append(path)
    return candidates & {path for paths in names.values() if len(paths) > 1 for path in paths}
