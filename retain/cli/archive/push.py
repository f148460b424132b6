"""`retain archive push`."""

from typing import Annotated

import typer

from retain.base import units
from retain.base.errors import FAILED, PARTIAL
from retain.cli.ui import consent, options, progress
from retain.cli.ui.page import Page, emit, tell
from retain.housekeeping import bookkeeping
from retain.replica import push as workflow
from retain.replica import removal
from retain.replica.ledger import Removal
from retain.sessions.agent_folder import open_folder


def command(
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Download all of the replica, and send again what differs.")
    ] = False,
    purge_history: Annotated[
        bool, typer.Option("--purge-history", help="After the purge of a secret: drop the replica's older history.")
    ] = False,
    claude_dir: options.ClaudeDir = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Send what is new to the replica, and check it."""
    folder = open_folder(claude_dir, must_exist=False)
    archive, remote = workflow.archive_and_remote(folder)
    if purge_history:
        page = Page()
        page.say("The replica's history of your notes becomes the same as the archive's. Anything older goes for good.")
        consent.require(page, f"Delete the older history from the replica {remote.spec}?", yes=yes, as_json=as_json)
    warnings = bookkeeping.snapshot(folder, "push") + bookkeeping.keep_for_recovery(folder, archive).problems
    if purge_history:
        removal.queue(Removal(remote.spec, history=True))
    with progress.waiting("Sending, and checking by download"):
        pushed = workflow.push(folder, thorough=thorough)
    warnings += [*pushed.problems, *pushed.remarks]
    if pushed.mended:
        warnings.append(f"The replica's {units.some(list(pushed.mended), 3)} had been damaged or lost, and is mended.")
    if as_json:
        counts = {"sent_files": pushed.files, "sent_bytes": pushed.bytes, "removed_files": pushed.removed}
        emit(replica=remote.spec, ok=not pushed.problems, **counts, mended=pushed.mended, warnings=warnings)
    else:
        tell(_summary(pushed, remote.spec, thorough), warnings)
    if pushed.problems:
        raise typer.Exit(PARTIAL if pushed.files else FAILED)


def _summary(pushed: workflow.Pushed, replica: str, thorough: bool) -> str:
    parts = []
    if pushed.files:
        parts.append(f"Sent {units.count(pushed.files, 'file')} ({units.size(pushed.bytes)}), and read each back.")
    if pushed.removed:
        parts.append(f"Deleted {units.count(pushed.removed, 'file')} there, as you had agreed.")
    if pushed.problems:
        return " ".join([*parts, f"The replica {replica} is not up to date."])
    compared = ", and has each file of the archive byte for byte" if thorough else ""
    return " ".join([*parts, f"The replica {replica} is up to date{compared}."])
