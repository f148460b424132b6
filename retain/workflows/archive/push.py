"""`retain archive push`. It holds no lock that a run needs, so no move ever waits for the replica."""

from contextlib import suppress
from typing import NamedTuple

from retain.archive import layout, volumes
from retain.archive.replica import files, ledger
from retain.archive.replica.ledger import Ledger, Removal
from retain.archive.replica.rclone import Remote, ReplicaError
from retain.archive.runs import Archive
from retain.errors import RetainError, cause
from retain.system import locks, units
from retain.system.printable import printable
from retain.workflows.replica import removal, settings
from retain.workflows.replica.sending import Sending
from retain.workflows.steps import destination
from retain.workflows.steps.agent_folder import AgentFolder


class Pushed(NamedTuple):
    files: int = 0
    bytes: int = 0
    removed: int = 0  # files
    mended: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


def ends(folder: AgentFolder) -> tuple[Archive, Remote]:
    archive, remote = destination.configured(folder), settings.configured(folder.config)
    if not archive or not remote:
        raise RetainError("No replica is set. Name a remote of your rclone:\n  retain init --replica REMOTE")
    return archive.require(), remote


def push(folder: AgentFolder, *, thorough: bool = False) -> Pushed:
    """With `thorough`, what was sent earlier is downloaded and compared too."""
    archive, remote = ends(folder)
    with locks.hold(locks.own("replica")):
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
    problems = list(attempt(folder).problems)
    if wanted in ledger.waiting(wanted.remote):
        problems.append(
            f"The replica {printable(wanted.remote)} still has it, until this works:\n  retain archive push"
        )
    return problems


def _push(folder: AgentFolder, archive: Archive, remote: Remote, known: Ledger, thorough: bool) -> Pushed:
    began, removals = units.now(), ledger.waiting(remote.spec)
    if layout.MARKER not in remote.files(deep=False):  # it is new, or has been emptied
        known.files.clear()
        known.whole_at = None
    sending = Sending(archive, remote, known)
    due = sending.due(thorough=thorough)
    if due or known.is_apart is None:
        kind = settings.vetted(remote, allow_unencrypted=folder.config.allow_unencrypted)
        own_disk = volumes.of(folder.tree.projects)
        known.is_apart = volumes.on_another_disk(own_disk, volumes.of(kind.folder)) if kind.folder else True
        sending.send(due)
    problems = sending.problems
    archive.require()  # on a drive that has gone, every run would pass for pruned
    # A history gives way only to one that has arrived whole. A session's records must have been replaced first.
    ready = [each for each in removals if not problems or not (each.history or each.session)]
    removed = removal.carry_out(remote, known, ready, files.listed(archive)) if ready else 0
    if not problems:
        known.whole_at = began
    size = sum(sending.stamps[path][0] for path in sending.sent)
    return Pushed(len(sending.sent), size, removed, tuple(sending.mended), tuple(problems))
