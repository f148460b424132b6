"""Which remote the replica is, and the checks that it must pass."""

from collections.abc import Iterable
from typing import NamedTuple

from retain.archive import expected, layout
from retain.archive.runs import Archive
from retain.base import formats, fs, shell
from retain.base.config import Config
from retain.base.errors import RetainError
from retain.base.printable import printable
from retain.replica import files, ledger, removal
from retain.replica.ledger import Ledger, Removal
from retain.replica.rclone import Remote, RemoteKind

KEEP_THE_PASSWORD = (
    "Keep the remote's password, and its salt if it has one, somewhere off this machine. Otherwise the only key to the "
    "replica is lost with this disk."
)


class ChosenReplica(NamedTuple):
    remote: Remote
    kind: RemoteKind

    @property
    def values(self) -> dict[str, str | bool]:
        """The keys to save in the configuration."""
        return {
            "replica": self.remote.spec,
            "allow_unencrypted": not self.kind.is_encrypted,
            "rclone": self.remote.program,
            "rclone_config": self.remote.config_file(),
        }

    @property
    def description(self) -> str:
        return f"{self.remote.spec} ({'encrypted' if self.kind.is_encrypted else 'NOT encrypted'})"


def configured(config: Config) -> Remote | None:
    return Remote(config.replica, config.rclone, config.rclone_config) if config.replica else None


def choose(config: Config, spec: str, *, allow_unencrypted: bool, apart_from: list[fs.AnyPath]) -> ChosenReplica:
    remote = Remote(spec, config.rclone, config.rclone_config if spec == config.replica else None)
    kind = vetted(remote, allow_unencrypted=allow_unencrypted or (spec == config.replica and config.allow_unencrypted))
    for place in map(fs.real, apart_from):
        if kind.folder and fs.real(kind.folder).is_relative_to(place):
            raise RetainError(f"{printable(spec)} lies inside {printable(place)}. Choose a remote that is elsewhere.")
    remote.require_a_connection()
    return ChosenReplica(remote, kind)


def begin(remote: Remote, archive: Archive, forgotten: Iterable[str]) -> None:
    """When the user has named a remote. It may have been emptied, or may be from before a session was forgotten."""
    if not remote.has_a_replica():
        ledger.save(Ledger(formats.VERSION, remote.spec, str(archive.root)))
        return
    for session in sorted(forgotten):
        removal.queue(Removal(remote.spec, session=session))


def vetted(remote: Remote, *, allow_unencrypted: bool) -> RemoteKind:
    kind = remote.kind()
    if not kind.is_encrypted and not allow_unencrypted:
        accept = shell.command("retain", "init", "--replica", remote.spec, "--allow-unencrypted")
        raise RetainError(
            f"{printable(remote.spec)} is not encrypted, and transcripts hold all that a session saw, keys too. "
            f"Nothing was sent. Put a `crypt` remote over it with `rclone config`, and name that. To accept the risk:\n"
            f"  {accept}"
        )
    return kind


def refuse_if_in_use(remote: Remote, archive: Archive) -> None:
    """A new machine must fetch what is there before it sends anything."""
    held = {files.unit_of(name) for name in remote.files(deep=True)}
    parts = {unit for unit in held if expected.kind_of(unit) in (layout.RUNS, layout.COPIES, layout.HISTORY)}
    if layout.MARKER not in held or not parts:
        return
    if archive.exists:
        shares_a_run = any(unit.startswith(layout.RUNS) and fs.exists(archive.root / unit) for unit in parts)
        was_sent_to = bool(ledger.load(remote.spec, archive.root).files)
        if shares_a_run or was_sent_to or remote.matching(archive.root, [layout.MARKER]) - {""}:
            return
    raise RetainError(
        f"{printable(remote.spec)} already holds the replica of another archive. Nothing was changed. To bring its "
        f"notes and sessions here, and then share it:\n  {shell.command('retain', 'recover', '--from', remote.spec)}"
    )
