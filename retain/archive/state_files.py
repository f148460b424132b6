"""The files that bring one state of a session back, and what to say of the states that stay behind."""

from collections.abc import Iterable

from retain.agents import session_ids
from retain.archive.catalogue import ArchivedState, Catalogue
from retain.archive.copies.stored import Copy
from retain.archive.holders import Stored
from retain.base import shell, units
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.policy import TRANSCRIPT

_MOST_NAMED = 5


def files_of(
    folder: AgentFolder, known: Catalogue, state: ArchivedState, *, from_every_run: bool = False
) -> list[Stored]:
    """Its own, and the sidecars that only a copy still has, since the client's sweep takes old tool results.

    A copy has a file under each name that it has had. The one that was written last counts. The transcript comes last.
    """
    name_of = folder.tree.lasting_name
    *own, lead = state.files
    is_a_copy = isinstance(state.holder, Copy)
    files = [] if is_a_copy else own
    others = [each for each in known.held(state.key) if from_every_run or isinstance(each.holder, Copy)]
    sidecars = [file for each in others for file in each.files if file.entry.role != TRANSCRIPT]
    taken = {name_of(file.entry.path) for file in [*files, lead]}
    for candidates in (own if is_a_copy else [], sidecars):
        for file in sorted(candidates, key=lambda file: file.entry.mtime_ns)[::-1]:
            if name_of(file.entry.path) not in taken:
                taken.add(name_of(file.entry.path))
                files.append(file)
    return [*sorted(files, key=lambda file: file.entry.role == TRANSCRIPT), lead]


def newest_files(folder: AgentFolder, known: Catalogue, key: str, *, from_every_run: bool = False) -> list[Stored]:
    return files_of(folder, known, known.newest_archived(key), from_every_run=from_every_run)


def about_parted(folder: AgentFolder, known: Catalogue, coming: list[Stored]) -> list[str]:
    """Names each archived state with text that these files of one session lack."""
    key, digests = coming[-1].entry.key, {file.entry.sha256 for file in coming}
    lines = []
    for other in known.archived(key):
        if other.is_transcript and other.has_messages and other.lead.sha256 not in digests:
            command = shell.command("retain", "archive", "restore", key, *other.flags, "--to", "other", *folder.flags)
            lines.append(
                f"The archive has another transcript of {session_ids.short(key)}, from {units.day(other.last_active)}, "
                f"with text that this one lacks:\n  {command}"
            )
    return lines


def about_all_parted(folder: AgentFolder, known: Catalogue, sessions: Iterable[list[Stored]]) -> list[str]:
    lines = [line for files in sessions for line in about_parted(folder, known, files)]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [
            f"{len(lines) - _MOST_NAMED:,} more are like that. `retain archive restore ID` names each."
        ]
    return lines
