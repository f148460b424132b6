"""The sessions that have disappeared other than by a run, and whether the archive has them."""

from datetime import datetime
from typing import NamedTuple

from retain.agents import session_ids
from retain.archive import catalogue, lookup
from retain.archive.catalogue import Catalogue
from retain.archive.copies.stored import Copies
from retain.archive.manifest import Entry
from retain.archive.run_or_copy import RunOrCopy
from retain.archive.runs import Archive, Run
from retain.base import shell, units
from retain.base.errors import RetainError
from retain.sessions import last_seen
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.last_seen import LastSeen, SeenTranscript
from retain.sessions.policy import TRANSCRIPT


class Vanished(NamedTuple):
    session: str
    copied: bool
    whole: bool  # the archive has all that the transcript held when it was last seen
    cwd: str | None
    title: str | None
    noticed: datetime


def look(folder: AgentFolder, found: FolderContents) -> list[Vanished]:
    """Newest first. Before any set-up there is nothing to compare with, and nothing is written."""
    if not last_seen.exists(folder.root):
        return []
    try:
        with last_seen.editing(folder.root) as known:
            known.take(last_seen.seen_in(found))
            return examine(folder, known)
    except (OSError, RetainError):
        return []


def examine(folder: AgentFolder, known: LastSeen) -> list[Vanished]:
    """Look for the missing sessions in each archive that is there. One that a run has moved is forgotten."""
    if known.missing:
        known.forget(folder.forgotten())
    if not known.missing:
        return []
    archives = lookup.reachable(folder)
    runs = list(lookup.all_runs(archives, lambda problem: None))
    moved_or_stored = Catalogue(runs)
    found = []
    for id, seen in known.missing.items():
        in_runs = _transcripts_in(moved_or_stored, id, seen)
        if _was_moved(folder, seen, in_runs):
            known.forget([id])
            continue
        held: list[tuple[RunOrCopy, Entry]] = [*in_runs]
        if id not in known.damaged:
            held += _in_copies(archives, id)
        held = [(holder, entry) for holder, entry in held if holder.holds_copy_of(entry)]
        if held:
            seen.copied = max(entry.size for _, entry in held)
        elif lookup.usual_is_among(folder, archives):
            seen.copied = None
        titles = (record.title for holder, _ in held for record in holder.sessions if record.id == id)
        assert seen.noticed
        found.append(
            Vanished(
                session=id,
                copied=seen.copied is not None,
                whole=seen.copied is not None and seen.copied >= seen.size,
                cwd=seen.cwd,
                title=next(filter(None, titles), None),
                noticed=seen.noticed,
            )
        )
    return sorted(found, key=lambda vanished: vanished.noticed, reverse=True)


def summary(vanished: list[Vanished]) -> str:
    return " ".join(filter(None, [_how_many(vanished), about_older_copies(vanished)]))


def about_older_copies(vanished: list[Vanished]) -> str | None:
    older = [session_ids.short(session.session) for session in vanished if session.copied and not session.whole]
    return (
        f"The last lines of {units.some(older, 3)} were written after the last copy, and are lost." if older else None
    )


def about_shrunk(id: str, seen: SeenTranscript, flags: list[str]) -> str:
    assert seen.shrunk
    sizes = f"from {units.size(seen.shrunk.size)} on {units.day(seen.shrunk.noticed)}"
    what = f"The transcript of {session_ids.short(id)} shrank {sizes}, as happens when one is deleted while it is open."
    if seen.copied is None:
        return f"{what} It has no copy."
    # The copy gets a new version only with the next write. Until then, its newest is the long one.
    which = ["--earlier", "1"] if seen.copied <= seen.size else []
    command = shell.command("retain", "archive", "restore", id, *which, "--to", "earlier", *flags)
    return f"{what} To get what its copy held:\n  {command}"


def _how_many(vanished: list[Vanished]) -> str:
    total, copied = len(vanished), sum(session.copied for session in vanished)
    if total == 1:
        what = "1 session has disappeared, and retain did not move it."
        return f"{what} The archive has {'a' if copied else 'no'} copy."
    what = f"{total:,} sessions have disappeared, and retain did not move them."
    if copied == total:
        return f"{what} The archive has a copy of each."
    return f"{what} The archive has a copy of {copied or 'none'} of them."


def restore_command(flags: list[str]) -> str:
    return shell.command("retain", "archive", "restore", "--vanished", *flags)


def _transcripts_in(runs: Catalogue, id: str, seen: SeenTranscript) -> list[tuple[Run, Entry]]:
    own = (state for state in runs.held(id) if not catalogue.is_of_an_earlier_session(state, seen.mtime_ns))
    return [(state.holder, state.lead) for state in own if state.is_transcript and isinstance(state.holder, Run)]


def _was_moved(folder: AgentFolder, seen: SeenTranscript, in_runs: list[tuple[Run, Entry]]) -> bool:
    """A run that was killed, or ran on a full disk, could not strike its sessions from those last seen."""
    for run, entry in in_runs:
        has_all_of_it = entry.outcome == "moved" and entry.size >= seen.size
        if has_all_of_it and run.claude_dir == str(folder.root) and entry.key not in run.restored():
            return True
    return False


def _in_copies(archives: list[Archive], id: str) -> list[tuple[RunOrCopy, Entry]]:
    """Those of any machine, since this one passes for another once its name has changed."""
    found: list[tuple[RunOrCopy, Entry]] = []
    for copies in (copies for archive in archives for copies in Copies.all_in(archive)):
        try:
            copy = copies.open(copies.folder_for(id))
        except RetainError:  # `archive verify` reports it
            continue
        if copy and not copy.record.moved:
            found += [(copy, entry) for entry in copy.entries if entry.role == TRANSCRIPT]
    return found
