"""Checking a run's files against its manifest."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from retain.archive import journal, manifest, names
from retain.archive.manifest import Entry
from retain.archive.runs import Archive, Run
from retain.errors import cause
from retain.system import fs
from retain.system.names import fold_widely

DAMAGED, MISSING, STRAY = "damaged", "missing", "stray"
_CHECKERS = 4  # threads
# What a file manager leaves in any folder that it shows, such as `.DS_Store` or `._manifest.json`.
_FILE_MANAGERS = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


class Fault(NamedTuple):
    kind: str
    path: str
    why: str


def check(run: Run, advance: Callable[[int], object], stopped: Callable[[], bool]) -> list[Fault]:
    def one(entry: Entry) -> Fault | None:
        if stopped():
            return None
        path = fs.plain(run.files / entry.stored)
        try:
            for chunk in run.read(entry):
                advance(len(chunk))
        except FileNotFoundError:
            return Fault(MISSING, path, "the manifest lists it")
        except OSError as error:
            return Fault(DAMAGED, path, cause(error))
        return None

    with ThreadPoolExecutor(_CHECKERS) as pool:
        faults = list(filter(None, pool.map(one, run.manifest.files)))
    if not run.manifest.intact:
        faults.append(Fault(DAMAGED, run.manifest_path, "it was edited or damaged: its seal does not match"))
    if run.manifest.state != "running":  # an unfinished run has files that its journal does not list yet
        faults += _strays(run)
    return faults


def _strays(run: Run) -> Iterator[Fault]:
    listed = {manifest.NAME, journal.NAME, *(fold_widely(f"files/{entry.stored}") for entry in run.manifest.files)}
    for top, files in fs.walk(run.folder):
        for path in (Path(top, name) for name in sorted(files) if not _FILE_MANAGERS.fullmatch(name)):
            if fold_widely(path.relative_to(run.folder).as_posix()) not in listed:
                yield Fault(STRAY, fs.plain(path), "the manifest does not list it")


def outside_runs(archive: Archive) -> list[Fault]:
    return [
        Fault(STRAY, fs.plain(path), "it is not a run")
        for path in sorted(archive.runs_folder.glob("*"))
        if not names.RUN_ID.fullmatch(path.name) and not _FILE_MANAGERS.fullmatch(path.name)
    ]
