"""The way back: stored files copied out, with no file ever replaced."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from retain.archive import blobs, names
from retain.archive.holders import Holder, Stored
from retain.archive.manifest import Entry
from retain.archive.runs import Run, went_away
from retain.base import fs
from retain.base.errors import cause
from retain.sessions import swept
from retain.sessions.tree import Tree


class Result(StrEnum):
    RESTORED = "restored"
    PRESENT = "present"
    CONTINUED = "continued"  # the file in place has all of it, and more
    CONFLICT = "conflict"
    REFUSED = "refused"
    FAILED = "failed"


class Restored(NamedTuple):
    entry: Entry
    result: Result
    why: str = ""


def refusal(stored: Stored, tree: Tree) -> str | None:
    """Why no manifest may have this path written.

    The floor is that of the folder's own agent. A manifest can name any agent, so its word is not taken.
    """
    entry = stored.entry
    if not names.is_relative(entry.path):
        return "it is not a valid path inside the folder"
    rule = tree.floor.rule(entry.path)
    if rule and not (stored.holder.may_hold_knowledge and swept.may_copy(tree, entry.path)):
        return f"it is protected as knowledge ({rule})"
    if not tree.is_direct(entry.path.rpartition("/")[0]):
        return "one of its folders is a link"
    return None


def put_back(stored: Stored, tree: Tree, *, touch: bool = False) -> Restored:
    """Raises ArchiveAbsentError if the whole run or copy has gone. Any other fault is in the result."""
    done = _put_back(stored, tree, touch)
    if done.result is Result.FAILED and not os.path.lexists(stored.holder.folder):
        raise went_away(stored.holder.folder)
    return done


def _put_back(stored: Stored, tree: Tree, touch: bool) -> Restored:
    entry = stored.entry
    try:
        if why := refusal(stored, tree):
            return Restored(entry, Result.REFUSED, why)
        target = Path(tree.at(entry.path))
        if not os.path.lexists(target):
            _make_parents(stored.holder, entry.path, tree)
            with suppress(FileExistsError):
                write_new(target, stored.read(), entry.mode, None if touch else entry.mtime_ns)
                return Restored(entry, Result.RESTORED)
        if not is_same(target, entry):
            return Restored(entry, Result.CONFLICT, "a different file is there; the archive keeps its own")
        if touch:
            os.utime(target)
        return Restored(entry, Result.PRESENT)
    except blobs.DamagedError as error:
        return Restored(entry, Result.FAILED, f"its copy in the archive is damaged: {cause(error)}")
    except FileNotFoundError:
        return Restored(entry, Result.FAILED, "its copy is missing from the archive")
    except OSError as error:
        return Restored(entry, Result.FAILED, cause(error))


def roll_back(run: Run, entries: list[Entry], tree: Tree) -> list[str]:
    """Put back the part of a session that was unlinked. Returns the paths that are only in the archive still."""
    results = [_put_back(Stored(run, entry), tree, touch=False) for entry in entries]
    return [done.entry.path for done in results if done.result not in (Result.RESTORED, Result.PRESENT)]


def write_new(target: Path, data: Iterable[bytes], mode: int, mtime_ns: int | None) -> None:
    """Write a whole file or nothing. Raises FileExistsError if the name is taken, even at the last moment."""
    temporary = fs.temporary_beside(target)
    try:
        with fs.create(temporary) as file:
            for chunk in data:
                fs.write_all(file, chunk)
            fs.sync_file(file.fileno())
        if mtime_ns is not None:
            os.utime(temporary, ns=(mtime_ns, mtime_ns))
        with suppress(OSError):  # exFAT has no modes, and each driver says so in its own way
            os.chmod(temporary, mode & 0o777)
        fs.publish(temporary, target)
    except BaseException:
        fs.discard(temporary)
        raise
    fs.sync_folder(target.parent)


def is_same(target: Path, entry: Entry) -> bool:
    status = os.lstat(target)
    if not stat.S_ISREG(status.st_mode) or status.st_size != entry.size:
        return False
    with fs.open_regular(target, follow=False) as file:
        return blobs.sha256_of(blobs.chunks(file)) == entry.sha256


def _make_parents(holder: Holder, path: str, tree: Tree) -> None:
    for folder in fs.folders_of(path):
        with suppress(FileExistsError):
            os.mkdir(tree.at(folder), 0o700)
            with suppress(OSError):
                recorded_mode = holder.folder_modes.get(folder, 0) & 0o777
                os.chmod(tree.at(folder), recorded_mode | 0o700)  # we must be able to write in it
            fs.sync_folder(Path(tree.at(folder)).parent)


def touch_folders(entries: list[Entry], tree: Tree) -> None:
    """The client's sweep goes by the times of a session's folders too."""
    for entry in entries:
        folder = entry.path.rpartition("/")[0]
        while entry.session and entry.session in folder.lower():
            with suppress(OSError):
                os.utime(tree.at(folder))
            folder = folder.rpartition("/")[0]
