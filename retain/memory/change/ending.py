"""Bringing a change to one of its two ends, complete or taken back, from wherever it stands.

Each step can be run again, so it does no harm if this is killed in its turn. The caller holds the lock.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dulwich.objects import ObjectID

from retain.base import fs, units
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.memory.change.changing_file import ChangedMeanwhileError, ChangingFile, FileState, content_id
from retain.memory.change.intent import Intent, Phase
from retain.memory.history.repository import History
from retain.memory.history.snapshots import from_record


class Ending(NamedTuple):
    """How a change ended, as read back from the disk."""

    completed: bool
    changed_by_others: list[Path]  # the files that another program wrote to meanwhile
    kept_copies: list[Path]

    @property
    def warnings(self) -> list[str]:
        lines = []
        if self.changed_by_others:
            names = units.some([fs.plain(path) for path in self.changed_by_others])
            lines.append(f"Another program changed {names} meanwhile, and retain left that as it is.")
        lines += [
            f"Both versions of {printable(copy.name.rpartition('.conflict.')[0])} are kept. "
            f"The other one is {printable(fs.plain(copy))}: copy what you need from it, and delete it."
            for copy in self.kept_copies
        ]
        return lines

    @property
    def account(self) -> str:
        if self.completed:
            return " ".join(["It is now complete.", *self.warnings])
        if self.warnings:
            return " ".join(["It was taken back.", *self.warnings])
        return "It was taken back, and each file reads back as it was before."


class ChangeEnder:
    def __init__(self, history: History, intent: Intent) -> None:
        self._history, self._intent, self._plan = history, intent, intent.plan
        self.files = [ChangingFile(planned) for planned in intent.plan.files]
        self._new_folders = [fs.extended(Path(from_record(folder))) for folder in intent.plan.new_folders]
        self._unwanted_folders = [fs.extended(Path(from_record(folder))) for folder in intent.plan.unwanted_folders]

    def resume(self) -> Ending:
        """Repair a change that a kill, or a fault that lasted, has left."""
        self._require_its_drives()
        if self._intent.phase is Phase.WRITING and self._is_better_completed():
            with suppress(ChangedMeanwhileError):
                for file in self.files:
                    if file.progress() is FileState.WAITING:
                        file.write()
                return self.complete()
        return self.abandon()

    def complete(self) -> Ending:
        """All files are written. The change counts from the moment that its branch points to its snapshot."""
        self.sync_folders()
        if any(file.progress() in (FileState.WAITING, FileState.BLOCKED) for file in self.files):
            raise ChangedMeanwhileError
        return self._make_it_count()

    def abandon(self) -> Ending:
        """Take the change back, unless the history has it already. Each phase here leads on into the next."""
        if self._intent.phase is Phase.WRITING and self._head() == self._plan.snapshot:
            return self._make_it_count()
        if self._intent.phase is Phase.STAGING:
            for file in self.files:
                file.discard_staged()
            self._intent.enter(Phase.TAKEN_BACK)
        if self._intent.phase is Phase.WRITING:
            self._intent.enter(Phase.UNDOING)
        if self._intent.phase is Phase.UNDOING:
            for file in reversed(self.files):
                self._take_back(file)
            self.sync_folders()
            self._intent.enter(Phase.TAKEN_BACK)
        return self._clear()

    def sync_folders(self) -> None:
        changed = {file.path.parent for file in self.files} | {folder.parent for folder in self._new_folders}
        for folder in sorted(filter(fs.is_folder, changed)):
            fs.sync_folder(folder)

    def _head(self) -> str | None:
        head = self._history.head(self._intent.branch)
        return head.id.decode() if head else None

    def _require_its_drives(self) -> None:
        """On a drive that is away all files look as if they were deleted, and the change would stay half done."""
        store = fs.extended(Path(from_record(self._plan.place)))
        for file in self.files:
            folder = self._lasting_folder_of(file, store)
            if folder == store and not fs.exists(store):
                folder, needs_entries = store.parent, False  # the store was deleted, or its drive is away
            else:
                needs_entries = self._leaves_an_entry(file)
            # A mount point with no drive on it is an empty folder.
            if not fs.is_folder(folder) or (needs_entries and not any(folder.iterdir())):
                raise RetainError(f"the folder {printable(fs.plain(folder))} is not there, or is empty")

    def _lasting_folder_of(self, file: ChangingFile, store: Path) -> Path:
        """The store of a file or else its nearest folder, less those that this change makes or removes."""
        passing = {*self._new_folders, *self._unwanted_folders}
        folders = [folder for folder in file.path.parents if folder == store or not folder.is_relative_to(store)]
        return next(folder for folder in folders if folder not in passing)

    def _leaves_an_entry(self, file: ChangingFile) -> bool:
        """Whether the file, or one of its spares, must be on the disk in this phase."""
        if self._intent.phase is Phase.WRITING:
            return True
        return (file.after if self._intent.phase is Phase.COMPLETED else file.before) is not None

    def _is_better_completed(self) -> bool:
        """Yes if all its files are written, or if a session has built on one of them and none is in the way."""
        try:
            self._history.snapshot(ObjectID(self._plan.snapshot.encode()))
        except RetainError:  # the history was begun anew, or `git gc` dropped a snapshot that was on no branch
            return False
        progress = {file.progress() for file in self.files}
        branch_has_moved = self._head() != self._plan.parent
        if FileState.BLOCKED in progress or branch_has_moved:
            return False
        all_are_written = FileState.WAITING not in progress
        return all_are_written or FileState.EDITED_SINCE in progress

    def _take_back(self, file: ChangingFile) -> None:
        if file.before and file.lacks_its_original:
            file.supply_original(self._history.blob(ObjectID(file.before.encode())))
        file.take_back()

    def _make_it_count(self) -> Ending:
        self._history.point(self._intent.branch, ObjectID(self._plan.snapshot.encode()))
        self._intent.enter(Phase.COMPLETED)
        return self._clear()

    def _clear(self) -> Ending:
        completed = self._intent.phase is Phase.COMPLETED
        kept = [copy for file in self.files for copy in file.clear_spares(completed=completed)]
        for folder in {file.path.parent for file in self.files}:
            fs.discard_temporary(folder, deep=False)
        for folder in sorted(self._unwanted_folders if completed else self._new_folders, reverse=True):
            _remove_if_empty(folder)
        # Without this, a power cut could bring back a spare file after the intent has gone.
        with suppress(PermissionError):  # a folder that we may not read can never be synced
            self.sync_folders()
        changed = [file.path for file in self.files if not _holds(file, file.after if completed else file.before)]
        self._intent.remove()
        return Ending(completed, changed, kept)


def _remove_if_empty(folder: Path) -> None:
    """A folder that has files, or is in use, stays. A fault of the disk is raised, so that this is tried again."""
    try:
        os.rmdir(fs.extended(folder))
    except OSError as error:
        if error.errno == errno.EIO:
            raise


def _holds(file: ChangingFile, expected: str | None) -> bool:
    return content_id(file.path) == expected
