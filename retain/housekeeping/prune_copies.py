"""`retain archive prune --session`: a copy leaves the archive only when it is named."""

import os

from retain.archive import trash
from retain.archive.copies.stored import Copies, Copy
from retain.archive.runs import Archive
from retain.base import fs
from retain.base.errors import RetainError, cause
from retain.base.printable import printable
from retain.housekeeping import sharing
from retain.sessions import last_seen, typed_ids
from retain.sessions.agent_folder import AgentFolder


def all_in(archive: Archive, problems: list[str]) -> list[Copy]:
    return [copy for owner in Copies.all_in(archive) for copy in owner.each(problems.append)]


def named(folder: AgentFolder, archive: Archive, copies: list[Copy], names: list[str]) -> list[Copy]:
    """The copies of these sessions or files, from any machine. Raises RetainError for one that must stay."""
    keys = {copy.record.key for copy in copies}
    advice = "Only a copy can be pruned by name. `retain archive list --sessions` lists them."
    wanted = {name if name in keys else typed_ids.one_id(name, keys, advice) for name in names}
    chosen = [copy for copy in copies if copy.record.key in wanted]
    pins = sharing.all_pins(archive)
    for copy in chosen:
        if why := _why_it_stays(folder, copy, pins):
            raise RetainError(f"Nothing was pruned. The copy of {printable(copy.record.key)} stays, since {why}.")
    return chosen


def is_the_only_one(folder: AgentFolder, copy: Copy) -> bool:
    """Whether it is this folder's copy of something that is no longer in place."""
    return copy.id == Copies.own(copy.archive, folder.root).id and not _is_in_place(folder, copy)


def send_to_trash(folder: AgentFolder, archive: Archive, copies: list[Copy]) -> tuple[list[str], list[str]]:
    """The keys of those that went, and what stopped the others. The caller holds the archive's lock."""
    gone, problems = [], []
    pins = sharing.all_pins(archive)
    for copy in copies:
        try:
            with copy.owner.locked(copy.folder.name):
                # The question may have waited for hours, so look again.
                now = copy.owner.open(copy.folder)
                if not now or now.record != copy.record or _why_it_stays(folder, copy, pins):
                    raise OSError("it was pinned, restored or written to since the question")
                trash.send(copy.folder)
            gone.append(copy.record.key)
        except (OSError, RetainError) as error:
            problems.append(f"{fs.plain(copy.folder)} stays: {cause(error)}.")
    last_seen.forget(folder.root, gone)
    return gone, problems


def _why_it_stays(folder: AgentFolder, copy: Copy, pins: set[str]) -> str | None:
    if copy.record.key in pins:
        return "it is pinned"
    is_own = copy.id == Copies.own(copy.archive, folder.root).id
    return "it is still in place, and would only be copied again" if is_own and _is_in_place(folder, copy) else None


def _is_in_place(folder: AgentFolder, copy: Copy) -> bool:
    return os.path.lexists(folder.tree.at(copy.entries[-1].path))
