"""Bringing a replica onto this machine as an archive."""

from pathlib import Path

from retain.archive import names, verify
from retain.archive.copies.stored import Copies
from retain.archive.runs import Archive
from retain.base import fs, units
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.replica import files, ledger
from retain.replica.files import SoundnessCheck
from retain.replica.ledger import Sent
from retain.replica.rclone import Remote, ReplicaError

_LEFT_OUT = (f"/{files.REPLACED}/**", "*.partial")  # the second is what a broken upload leaves


def require_a_replica(remote: Remote) -> None:
    if not remote.has_a_replica():
        raise ReplicaError(
            f"{printable(remote.spec)} holds no replica. Check the path and, for a `crypt` remote, the password."
        )


def about_replaced(remote: Remote) -> list[str]:
    if not any(name.startswith(f"{files.REPLACED}/") for name in remote.files(deep=True)):
        return []
    return [
        f"The replica also keeps earlier states of some files in {files.REPLACED}/, from a time when the archive or "
        "the replica had lost something. They were not fetched; `rclone copy` gets them."
    ]


def fetch(remote: Remote, archive: Archive) -> list[str]:
    """No file is replaced, so a fetch that was cut short goes on where it stopped. Returns what is not whole."""
    root = fs.extended(archive.root)
    if not archive.exists and root.is_dir() and any(root.iterdir()):
        raise RetainError(f"{printable(archive.root)} has other files. Name an empty folder with --archive.")
    if not archive.exists:
        archive.create()
    problems, there_before = [], set(files.listed(archive))
    if why := remote.fetch(archive.root, _LEFT_OUT):
        remote.require_a_connection()
        problems.append(f"Some files could not be fetched: {why}. Run this again for the rest.")
    runs = list(archive.runs(problems.append))
    copies = [copy for owner in Copies.all_in(archive) for copy in owner.each(problems.append)]
    stored = [run.files / entry.stored for run in runs for entry in run.entries]
    for place in stored + [copy.folder / entry.stored for copy in copies for entry in copy.record.files]:
        _give_its_own_name(root, place)
    if bad := [fault.path for fault in verify.damaged_or_missing(runs, copies)]:
        problems.append(
            f"The replica lacks the whole of {units.count(len(bad), 'file')}, such as {printable(bad[0])}. "
            "`retain archive verify` lists them."
        )
    damaged = {fs.extended(Path(path)).relative_to(root).as_posix() for path in bad}
    _note_as_sent(remote, archive, there_before | damaged)
    return problems


def _note_as_sent(remote: Remote, archive: Archive, left_out: set[str]) -> None:
    """So that the first push from here need not download it all again."""
    known = ledger.load(remote.spec, archive.root)
    judge = SoundnessCheck(archive, known)
    for path, (size, mtime_ns) in files.listed(archive).items():
        if path not in left_out:
            known.files[files.name_in_replica(path)] = Sent(size, mtime_ns, judge.mark(path, size))
    ledger.save(known)


def _give_its_own_name(root: Path, place: Path) -> None:
    """A record may name any path, so only one inside the archive is taken."""
    path = place.relative_to(root).as_posix() if place.is_relative_to(root) else ".."
    fetched = root / files.name_in_replica(path)
    if fetched == place or not names.is_relative(path) or not fs.exists(fetched):
        return
    if fs.exists(place):  # from an earlier fetch
        fs.unlink(fetched)
    else:
        place.parent.mkdir(0o700, parents=True, exist_ok=True)
        fs.rename(fetched, place)
    for folder in fetched.relative_to(root).parents[:-3]:
        fs.remove_if_empty(root / folder)
