"""`retain memory restore`, and its undo."""

import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.paths import INDEX
from retain.errors import ArchiveAbsentError, RetainError, UsageError
from retain.memory.edit import restore
from retain.memory.history import losses, mirror, recorder
from retain.memory.history.recorder import Change
from retain.memory.history.repository import History
from retain.memory.history.timeline import Timeline
from retain.memory.notes import store as storage
from retain.memory.notes.store import Edits
from retain.system import fs
from retain.workflows.memory.log import open_timeline
from retain.workflows.memory.stores import Stores

RESTORE, UNDO = "restore", "undo restore"


class RestoreRequest(NamedTuple):
    note: str | None
    at: str | None


def restoration(home: Stores, path: Path, wish: RestoreRequest, archive: Path | None) -> Change:
    if fs.exists(path) and not fs.is_folder(path):
        raise RetainError(f"{path} is a broken link, or a file. Connect its drive, or remove it and restore again.")
    if archive:
        return _from_mirror(path, wish, fs.real(archive))
    with open_timeline(home, path) as line, recorder.opened(home.claude_dir) as history:
        edits = _edits(line, wish, list(history.losses(line.store).gone))
        return Change(line.store, edits, RESTORE)


def _edits(line: Timeline, wish: RestoreRequest, gone: list[str]) -> Edits:
    note, at = wish
    if note and not at and re.fullmatch("[0-9a-f]{7,40}", note) and f"{note}.md" not in line.now.files:
        note, at = None, note
    version = line.at(at) if at else None
    if note:
        edits = restore.one(line, line.name(note), version)
    else:
        edits = restore.whole(line, version) if version else restore.missing(line, gone)
    # A file that is there in another spelling is not missing. An old version of it takes today's name.
    spelled = {name: storage.spelling(line.store.path, name) for name in edits}
    return {
        spelled[name]: data
        for name, data in edits.items()
        if note or version or name in (spelled[name], INDEX) or spelled[name] not in line.store.files
    }


def _from_mirror(path: Path, wish: RestoreRequest, archive: Path) -> Change:
    """The first mirror of this store that has something to give: this machine's, then the others'."""
    if not fs.is_folder(archive):
        raise ArchiveAbsentError(f"Archive {archive} is not there. Connect the drive.")
    store, known = storage.read(path), set()
    outcome: Change | RetainError | None = None
    for place in [archive] if archive.suffix == ".git" else mirror.all_in(archive):
        history = History(place)
        with closing(history.objects):
            heads = sorted(filter(None, map(history.head, history.branches())), key=lambda h: h.meta.at, reverse=True)
            known |= {head.meta.store for head in heads}
            # Another machine may keep its Claude folder elsewhere.
            for head in (h for h in heads if tuple(re.split(r"[\\/]", h.meta.store)[-2:]) == path.parts[-2:]):
                line = Timeline(history, head, store)
                absent = [n for n, id in history.files(head).items() if n not in line.now.files and id != losses.EMPTY]
                try:
                    outcome = Change(
                        store,
                        _edits(
                            line,
                            wish,
                            [*absent, *(n for n in head.meta.gone if head.meta.alarm and n not in store.files)],
                        ),
                        RESTORE,
                    )
                except RetainError as error:
                    outcome = outcome or error
                if isinstance(outcome, Change) and outcome.real:
                    return outcome
    if isinstance(outcome, Change):
        return outcome
    listed = "".join(f"\n  {name}" for name in sorted(known)) or " none; a scheduled run makes the mirror."
    raise outcome or RetainError(f"{archive} has no mirror of {path}. Name a store with --store. It has:{listed}")


def undoing(home: Stores, path: Path, wish: RestoreRequest) -> Change:
    if any(wish):
        raise UsageError("--undo reverses the last restore, and takes no note or time.")
    with open_timeline(home, path) as line:
        undone = 0
        for step in line.steps():
            reason = step.new.snapshot.meta.reason if step.new.snapshot else ""
            if reason == RESTORE and not undone:
                return Change(line.store, restore.undone(line, step), UNDO)
            undone += (reason == UNDO) - (reason == RESTORE)
    raise RetainError(f"There is no restore of {path} to undo.")
