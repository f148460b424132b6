"""`retain archive push`. It holds no lock that a run needs, so no move ever waits for the replica."""

from contextlib import suppress
from typing import NamedTuple

from retain.archive import destination, layout, manifest, volumes
from retain.archive.runs import Archive
from retain.base import fs, locks, shell, units
from retain.base.errors import RetainError, cause
from retain.base.printable import printable
from retain.replica import files, ledger, removal
from retain.replica import settings as replica_settings
from retain.replica.files import SoundnessCheck
from retain.replica.ledger import Ledger, Removal, Sent
from retain.replica.rclone import Remote, ReplicaError
from retain.sessions.agent_folder import AgentFolder


class Pushed(NamedTuple):
    files: int = 0
    bytes: int = 0
    removed: int = 0  # files
    mended: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()


def ends(folder: AgentFolder) -> tuple[Archive, Remote]:
    archive, remote = destination.configured(folder), replica_settings.configured(folder.config)
    if not archive or not remote:
        raise RetainError("No replica is set. Name a remote of your rclone:\n  retain init --replica REMOTE")
    return archive.require(), remote


def push(folder: AgentFolder, *, thorough: bool = False) -> Pushed:
    """With `thorough`, what was sent earlier is downloaded and compared too."""
    archive, remote = ends(folder)
    with locks.hold(locks.own("replica")):
        files.discard_staged()
        known = ledger.load(remote.spec, archive.root)
        try:
            pushed = _push(folder, archive, remote, known, thorough)
            known.problem = next(iter(pushed.problems), None)
            return pushed
        except ReplicaError as error:
            known.problem = str(error)
            raise ReplicaError(f"{error} Nothing is lost, and the next push goes on from here.") from None
        except RetainError as error:
            known.problem = str(error)
            raise
        finally:
            with suppress(OSError):  # the next push then checks the same files again
                ledger.save(known)


def attempt(folder: AgentFolder) -> Pushed:
    """For a command whose own work is done, whatever becomes of this."""
    try:
        return push(folder)
    except (RetainError, OSError) as error:
        return Pushed(problems=(f"The replica is not up to date. {cause(error)}",))


def take_from_replica(folder: AgentFolder, wanted: Removal) -> list[str]:
    """After the archive has given something up. Returns a warning if the replica has not yet."""
    removal.note(wanted)
    pushed = attempt(folder)
    problems = [*pushed.problems, *pushed.remarks]
    if wanted in ledger.waiting(wanted.remote):
        problems.append(
            f"The replica {printable(wanted.remote)} still has it, until this works:\n  retain archive push"
        )
    return problems


def _push(folder: AgentFolder, archive: Archive, remote: Remote, known: Ledger, thorough: bool) -> Pushed:
    began, removals = units.now(), ledger.waiting(remote.spec)
    remarks = [] if remote.has_a_replica() else _start_afresh(remote, known)
    sending = Sending(archive, remote, known)
    due = sending.due(thorough=thorough)
    if due or known.is_apart is None:
        kind = replica_settings.vetted(remote, allow_unencrypted=folder.config.allow_unencrypted)
        own_disk = volumes.of(folder.tree.projects)
        known.is_apart = volumes.on_another_disk(own_disk, volumes.of(kind.folder)) if kind.folder else True
        sending.send(due)
    if thorough:
        sending.whole(due)
    removed = _remove(archive, remote, known, sending, removals) if removals else []
    if not sending.problems:
        known.whole_at = began
    size = sum(sending.stamps[path][0] for path in sending.sent)
    remarks += sending.remarks + _about_records_out_of_reach(removed, known, sending)
    return Pushed(len(sending.sent), size, len(removed), tuple(sending.mended), tuple(sending.problems), tuple(remarks))


def _start_afresh(remote: Remote, known: Ledger) -> list[str]:
    """For a remote that shows no replica. Under a wrong password, an encrypted one looks just the same."""
    was_there = layout.MARKER in known.files
    if was_there and remote.kind().is_encrypted:
        again = shell.command("retain", "init", "--replica", remote.spec)
        raise RetainError(
            f"{printable(remote.spec)} shows no replica, and had one. Nothing was sent. Check that the remote's "
            f"password has not changed. If the replica is really gone, this sends it all again:\n  {again}"
        )
    known.files.clear()
    known.whole_at = None
    return ["The replica had been emptied, so all was sent again."] if was_there else []


class Sending:
    """Sending what is new, and checking it by downloading. Nothing is ever deleted from the replica here."""

    def __init__(self, archive: Archive, remote: Remote, ledger: Ledger) -> None:
        self._archive, self._remote, self._ledger = archive, remote, ledger
        self.stamps = files.listed(archive)
        self._judge = SoundnessCheck(archive, ledger)
        self._kept_in = f"{files.REPLACED}/{units.now():%Y%m%d-%H%M%S-%f}"
        self._reason: str | None = None  # the last that rclone gave
        self._damaged: dict[str, str] = {}  # why, for each unit that may not replace anything
        self.sent: list[str] = []
        self.mended: list[str] = []  # those that differed in the replica, though they had not changed here
        self.failed: list[str] = []
        self.remarks: list[str] = []

    def due(self, *, thorough: bool) -> list[str]:
        """The files of a run that is unfinished wait for its end."""
        paths = [path for path in self.stamps if thorough or not self.has_arrived(path)]
        runs = {files.unit_of(path) for path in paths if path.startswith(f"{layout.RUNS}/")}
        unfinished = set(filter(self._is_unfinished, runs))
        return [path for path in paths if files.unit_of(path) not in unfinished]

    def send(self, paths: list[str]) -> None:
        """Contents go first, so that no record in the replica names what is not there."""
        self._send([path for path in paths if not files.is_a_record(path)])
        arrived = {path for path in paths if self.has_arrived(path)}.difference(self.failed)
        waiting = {files.unit_of(path) for path in paths if not files.is_a_record(path) and path not in arrived}
        self._send([path for path in paths if files.is_a_record(path) and files.unit_of(path) not in waiting])
        present = set(map(files.name_in_replica, self.stamps))
        renewed = {files.unit_of(path) for path in self.sent if files.is_a_record(path)}
        for name in [name for name in self._ledger.files if name not in present and files.unit_of(name) in renewed]:
            del self._ledger.files[name]

    @property
    def problems(self) -> list[str]:
        found = [
            f"{printable(unit)} is damaged in the archive ({why.rstrip('.')}), so the replica keeps its own. "
            "`retain archive verify` names the files. Move those away, and `retain recover --from REMOTE` fetches them."
            for unit, why in self._damaged.items()
        ]
        if self.failed:
            why = self._reason or "they did not come back as they were sent"
            found.append(
                f"{units.count(len(self.failed), 'file')} did not reach the replica, such as "
                f"{printable(self.failed[0])}: {why}. Nothing is lost, and the next push sends the rest."
            )
        return found

    def _send(self, paths: list[str]) -> None:
        unchanged = set(filter(self.has_arrived, paths))
        new = [path for path in paths if not self._earlier(path)]
        changed = self.whole([path for path in paths if self._earlier(path) and path not in unchanged])
        going_on = [path for path in changed if self._judge.goes_on(files.unit_of(path))]
        self._copy(new, replace=False)
        self._copy(going_on, replace=True)
        begun_anew = sorted(set(changed) - set(going_on))
        self._copy(begun_anew, replace=True, keep=True)
        if begun_anew:
            self.remarks.append(
                f"{printable(units.some(begun_anew, 2))} did not go on from what the replica had. "
                f"It keeps the earlier state in {self._kept_in}."
            )
        differing = self.whole(self._check([*new, *changed, *unchanged]))
        self._copy(differing, replace=True, keep=True)
        failed = self._check(differing)
        self.failed += failed
        self.mended += sorted(unchanged.intersection(differing).difference(failed))
        self.sent += filter(self.has_arrived, [*new, *changed])
        for path in failed:
            if path in unchanged:  # so that each later push tries it again
                del self._ledger.files[files.name_in_replica(path)]

    def whole(self, paths: list[str]) -> list[str]:
        """Those whose run, copy or mirror is whole in the archive. The others become problems."""
        for unit in set(map(files.unit_of, paths)):
            if why := self._judge.fault_in(unit):
                self._damaged[unit] = why
        return [path for path in paths if files.unit_of(path) not in self._damaged]

    def _copy(self, paths: list[str], *, replace: bool, keep: bool = False) -> None:
        """A file that has changed since it was judged may not replace anything."""
        keep_in = self._kept_in if keep else None
        paths = list(filter(self._is_as_listed, paths)) if replace else paths
        with files.as_named_in_replica(self._archive, paths) as sources:
            for root, names in sources:
                if why := self._remote.send(root, list(names), replace=replace, keep_in=keep_in):
                    self._reason = why
                    self._remote.require_a_connection()

    def _check(self, paths: list[str]) -> list[str]:
        """Returns those that differ. One that a session has written to meanwhile is left to the next push."""
        marks = {path: self._judge.mark(path, self.stamps[path][0]) for path in paths}
        differing = []
        with files.as_named_in_replica(self._archive, paths) as sources:
            for root, names in sources:
                matching = self._remote.matching(root, list(names))
                for name, path in names.items():
                    if self._is_as_listed(path) and name in matching:
                        self._ledger.files[name] = Sent(*self.stamps[path], marks[path])
                    elif self._is_as_listed(path):
                        differing.append(path)
        if differing:
            self._remote.require_a_connection()
        return differing

    def _earlier(self, path: str) -> Sent | None:
        return self._ledger.files.get(files.name_in_replica(path))

    def has_arrived(self, path: str) -> bool:
        sent = self._earlier(path)
        return sent is not None and (sent.size, sent.mtime_ns) == self.stamps.get(path)

    def _is_as_listed(self, path: str) -> bool:
        return files.stamp_of(fs.extended(self._archive.root), path) == self.stamps[path]

    def _is_unfinished(self, run: str) -> bool:
        with suppress(OSError):
            return manifest.says_running(fs.extended(self._archive.root / run / layout.MANIFEST))
        return False


def _remove(archive: Archive, remote: Remote, known: Ledger, sending: Sending, removals: list[Removal]) -> list[str]:
    history = [path for path in sending.stamps if path.startswith(f"{files.HISTORY}/")]
    if any(each.history for each in removals):
        has_arrived_whole = sending.whole(history) == history and all(map(sending.has_arrived, history))
        removals = [each for each in removals if has_arrived_whole or not each.history]
    in_archive = files.listed(archive)
    archive.require()  # on a drive that has gone, every run would pass for pruned
    removed = removal.carry_out(remote, known, removals, in_archive)
    # A session is gone only once the records that named it have been replaced too.
    removal.strike([each for each in removals if all(map(sending.has_arrived, in_archive.keys() & set(each.paths)))])
    return removed


def _about_records_out_of_reach(removed: list[str], known: Ledger, sending: Sending) -> list[str]:
    records = {f"{files.unit_of(name)}/{layout.MANIFEST}" for name in removed}
    return [
        f"The archive has lost {files.unit_of(record)}, so the replica's record of it still has the session's title. "
        "`retain recover --from REMOTE` fetches that run. Then forget the session again."
        for record in sorted(records)
        if record in known.files and record not in sending.stamps
    ]
