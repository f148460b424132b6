"""Taking one session out of an archive. The caller holds the archive's lock.

Its files are gathered in one folder, which goes to the trash, and only then do the records change. So if this is cut
short, the records still name the session, and doing it again finishes it.
"""

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from retain.archive import trash
from retain.archive.copies.stored import Copies
from retain.archive.journal import JournalLine
from retain.archive.manifest import Entry, Manifest
from retain.archive.runs import Archive, Run
from retain.base import fs
from retain.sessions import forgotten


class Holdings(NamedTuple):
    """What one archive has of a session."""

    archive: Archive
    session: str
    runs: list[Run]
    copies: list[tuple[Copies, Path]]  # by their folders, so that one with a damaged record goes too

    @property
    def gathered(self) -> Path:
        return fs.extended(self.archive.root / forgotten.FOLDER / self.session)

    @property
    def places(self) -> list[Path]:
        in_runs = [run.stored(entry) for run in self.runs for entry in run.entries if entry.key == self.session]
        return [place for place in in_runs + [folder for _, folder in self.copies] if fs.exists(place)]

    @property
    def files(self) -> list[Path]:
        """With those that an earlier attempt has gathered."""
        found = []
        for place in [*self.places, self.gathered]:
            found += [Path(top, name) for top, names in fs.walk(place) for name in names] if place.is_dir() else [place]
        return list(filter(fs.exists, found))

    @property
    def is_empty(self) -> bool:
        return not (self.runs or self.copies or fs.exists(self.gathered))


def mentions(run: Run, session: str) -> bool:
    return _without(run.manifest, session) != run.manifest


def carry_out(holdings: Holdings) -> None:
    """Raises OSError. If the trash refuses, all is put back."""
    with ExitStack() as locks:
        # Two copies may share a lock, which one process can take only once.
        by_lock = {owner.lock_number(folder.name): (owner, folder) for owner, folder in holdings.copies}
        for _, (owner, folder) in sorted(by_lock.items()):
            locks.enter_context(owner.locked(folder.name))
        _send_to_trash(holdings)
    for run in holdings.runs:
        _strike_from(run, holdings.session)


def _send_to_trash(holdings: Holdings) -> None:
    root, moved = fs.extended(holdings.archive.root), []
    try:
        for place in holdings.places:
            inside = holdings.gathered / place.relative_to(root)
            fs.make_folders(root, inside.parent.relative_to(root).as_posix())
            fs.rename(place, inside)
            moved.append((place, inside))
        if fs.exists(holdings.gathered):
            trash.send(holdings.gathered)
    except BaseException:
        for place, inside in moved:
            with suppress(OSError):
                fs.rename(inside, place)
        _remove_empty_folders(holdings.gathered)
        raise


def _strike_from(run: Run, session: str) -> None:
    """The manifest comes last, since it is by the manifest that the session is found."""
    for folder in list(run.files.iterdir()) if run.files.is_dir() else []:
        _remove_empty_folders(folder)
    paths = {entry.path for entry in run.entries if entry.key == session}
    # A line that was torn is left out, as it may hold the session's title.
    lines = [_line_without(line, session, paths) for line in run.journal.records()]
    fs.write_atomic(run.journal.path, b"".join(msgspec.json.encode(line) + b"\n" for line in lines))
    record = _without(run.manifest, session)
    record = replace(record, forgotten=[*(record.forgotten or []), session])
    run.save(record, sealed=run.intact)  # a seal must not hide damage from before


def _without(record: Manifest, session: str) -> Manifest:
    return replace(
        record,
        sessions=[each for each in record.sessions if each.id != session],
        files=_others(record.files, session),
        copies=_others(record.copies, session) if record.copies else record.copies,
        skipped=[skip for skip in record.skipped if skip.session != session],
        folders={path: mode for path, mode in record.folders.items() if session not in path},
    )


def _line_without(line: JournalLine, session: str, paths: set[str]) -> JournalLine:
    return replace(
        line,
        files=_others(line.files, session),
        sessions=[each for each in line.sessions if each.id != session],
        names=[name for name in line.names if name != session and name not in paths],
    )


def _others(entries: list[Entry], session: str) -> list[Entry]:
    return [entry for entry in entries if entry.key != session]


def _remove_empty_folders(top: Path) -> None:
    for folder, _ in reversed(list(fs.walk(top))):
        with suppress(OSError):
            os.rmdir(folder)
