"""The record of a change that is under way: `changes/<branch>.<phase>.json` in the data folder.

It is written before any file is touched, and goes when the change is complete or taken back. Its phase is a part of
its name, since a rename still works on a full disk.
"""

from enum import StrEnum
from pathlib import Path

import msgspec

from retain.base import formats, fs, own_folders


class Phase(StrEnum):
    STAGING = "staging"  # the new contents are being written beside their files, which are untouched
    WRITING = "writing"  # the new contents are whole, and are taking the place of the old ones
    UNDOING = "undoing"  # the old contents are going back
    COMPLETED = "completed"  # the history has the change, and only spare files are left to clear
    TAKEN_BACK = "taken-back"  # the old contents are back, and only spare files are left to clear


class PlannedFile(msgspec.Struct, frozen=True):
    """A content is known by its id in the history. None stands for a file that is not there."""

    path: str
    before: str | None
    after: str | None
    token: str  # names the two spare files beside it
    mode: int | None = None


class ChangePlan(msgspec.Struct, frozen=True, kw_only=True):
    """Paths are spelled by `snapshots.to_record`."""

    version: int
    reason: str
    place: str  # the store, or the outside file that the change is about
    parent: str | None  # the branch's snapshot before the change
    snapshot: str  # the snapshot after it, which is in the history already but on no branch
    files: list[PlannedFile]  # in the order in which they are written
    new_folders: list[str]  # outermost first
    unwanted_folders: list[str]  # each goes if the change leaves it empty


class Intent:
    def __init__(self, branch: str, phase: Phase, plan: ChangePlan) -> None:
        self.branch, self.phase, self.plan = branch, phase, plan

    @classmethod
    def read(cls, path: Path) -> "Intent":
        branch, phase, _ = path.name.split(".")
        advice = "A change to memory was cut short. Look at `retain memory diff`, and then delete that file."
        return cls(branch, Phase(phase), formats.read_json(path, ChangePlan, advice))

    @property
    def path(self) -> Path:
        return _path(self.branch, self.phase)

    def write(self) -> None:
        formats.write_json(self.path, self.plan)

    def enter(self, phase: Phase) -> None:
        """Ctrl-C can come between the rename and our note of it, so after any fault the record is looked up again."""
        fs.rename(self.path, _path(self.branch, phase))
        self.phase = phase
        fs.sync_folder(folder())

    def remove(self) -> None:
        fs.unlink(self.path)


def folder() -> Path:
    """It exists only while a change is under way or was cut short, so one look tells that there is nothing to do."""
    return Path(own_folders.changes_dir())


def on_file(branch: str = "*") -> list[Path]:
    """The records of one branch, or of all."""
    return sorted(path for phase in Phase for path in folder().glob(f"{branch}.{phase}.json"))


def _path(branch: str, phase: Phase) -> Path:
    return folder() / f"{branch}.{phase}.json"
