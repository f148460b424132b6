"""Checking the files of runs and of copies against their records."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from retain.archive import manifest, names
from retain.archive.copies.stored import RECORD, Copies, Copy
from retain.archive.expected import DAMAGED, MISSING, STRAY, Fault
from retain.archive.manifest import Entry
from retain.archive.runs import Archive, Run
from retain.base import fs
from retain.base.errors import RetainError, cause
from retain.base.names import fold_widely

_CHECKERS = 4  # threads
# What a file manager leaves in any folder that it shows, such as `.DS_Store` or `._manifest.json`.
FILE_MANAGERS = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


def check(run: Run, advance: Callable[[int], object], stopped: Callable[[], bool]) -> list[Fault]:
    def one(entry: Entry) -> Fault | None:
        return None if stopped() else fault_in(run.read(entry), run.files / entry.stored, "manifest", advance)

    with ThreadPoolExecutor(_CHECKERS) as pool:
        faults = list(filter(None, pool.map(one, run.manifest.files)))
    if not run.manifest.intact:
        faults.append(Fault(DAMAGED, run.manifest_path, "it was edited or damaged: its seal does not match"))
    if run.manifest.state != "running":  # an unfinished run has files that its journal does not list yet
        listed = [manifest.NAME, manifest.JOURNAL_NAME, *(f"files/{entry.stored}" for entry in run.manifest.files)]
        faults += _strays(run.folder, listed, "manifest")
    return faults


def check_copies(copies: list[Copy], advance: Callable[[int], object], stopped: Callable[[], bool]) -> list[Fault]:
    def one(copy: Copy) -> list[Fault]:
        faults = [] if stopped() else list(_faults_of(copy, advance))
        if not faults:
            return []
        # A session may have ended meanwhile, and its hook may have written to the copy.
        try:
            latest = copy.owner.open(copy.folder)
        except RetainError:
            return faults
        if not latest:
            return []
        return faults if latest.record == copy.record else one(latest)

    with ThreadPoolExecutor(_CHECKERS) as pool:
        return [fault for faults in pool.map(one, copies) for fault in faults]


def damaged_or_missing(runs: list[Run], copies: list[Copy]) -> list[Fault]:
    """For a caller that shows no progress, and does not mind stray files."""
    faults = [fault for run in runs for fault in check(run, lambda size: None, lambda: False)]
    faults += check_copies(copies, lambda size: None, lambda: False)
    return [fault for fault in faults if fault.kind != STRAY]


def _faults_of(copy: Copy, advance: Callable[[int], object]) -> Iterator[Fault]:
    record = copy.record
    in_progress = [*(entry.stored for entry in record.coming), *record.leaving]
    for entry in record.files:
        place = copy.folder / entry.stored
        if fault := fault_in(copy.read(entry), place, "record", advance):
            yield fault
        elif entry.stored not in in_progress and place.stat().st_size != entry.stored_size:
            yield Fault(DAMAGED, fs.plain(place), "it has more bytes than recorded; those before them are whole")
    if not copy.intact:
        yield Fault(DAMAGED, copy.record_path, "it was edited or damaged: its seal does not match")
    yield from _strays(copy.folder, [RECORD, *(entry.stored for entry in record.files), *in_progress], "record")


def fault_in(data: Iterator[bytes], place: Path, lister: str, advance: Callable[[int], object]) -> Fault | None:
    try:
        for chunk in data:
            advance(len(chunk))
    except FileNotFoundError:
        return Fault(MISSING, fs.plain(place), f"the {lister} lists it")
    except OSError as error:
        return Fault(DAMAGED, fs.plain(place), cause(error))
    return None


def _strays(folder: Path, names: list[str], lister: str) -> Iterator[Fault]:
    listed = set(map(fold_widely, names))
    for top, files in fs.walk(folder):
        for path in (Path(top, name) for name in sorted(files) if not FILE_MANAGERS.fullmatch(name)):
            # A record that is being replaced, or was when its writer was killed. The next apply clears it away.
            is_a_new_record = path.parent == folder and fs.TEMPORARY.fullmatch(path.name)
            if not is_a_new_record and fold_widely(path.relative_to(folder).as_posix()) not in listed:
                yield Fault(STRAY, fs.plain(path), f"the {lister} does not list it")


def without_record(copies: Copies) -> list[Fault]:
    """The files of each copy whose record is gone."""
    folders = [folder for folder in copies.folders() if not fs.exists(folder / RECORD)]
    strays = (fault for folder in folders for fault in _strays(folder, [], "record"))
    return [fault._replace(kind=MISSING, why="its copy has no record") for fault in strays]


def outside_runs(archive: Archive) -> list[Fault]:
    return [
        Fault(STRAY, fs.plain(path), "it is not a run")
        for path in sorted(archive.runs_folder.glob("*"))
        if not names.RUN_ID.fullmatch(path.name) and not FILE_MANAGERS.fullmatch(path.name)
    ]
