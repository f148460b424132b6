"""What the runs and the copies hold of each session, and which of that is its latest state."""

from datetime import datetime
from posixpath import splitext
from typing import NamedTuple

from retain.archive import blobs
from retain.archive.copies.stored import Copy
from retain.archive.holders import Holder, Stored
from retain.archive.manifest import Entry
from retain.archive.runs import Run
from retain.classify.policy import TRANSCRIPT
from retain.system import units
from retain.workflows.steps import contents
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.contents import Contents


class Holding(NamedTuple):
    """What one run or copy has of a session."""

    holder: Holder
    files: list[Stored]  # the transcript last

    @property
    def lead(self) -> Entry:
        return self.files[-1].entry

    @property
    def last_active(self) -> datetime:
        dates = (session.last_active for session in self.holder.sessions if session.id == self.lead.key)
        return next(dates, units.instant(self.lead.mtime_ns / 1e9))


def by_key_in(found: Contents, *, with_references: bool) -> dict[str, list[Holding]]:
    """By key: the runs, newest first, and then the copies. A run that was named also gives its pinned sessions."""
    by_key: dict[str, list[Holding]] = {}
    for holder in found.holders:
        files = [Stored(holder, entry) for entry in holder.entries]
        if with_references and isinstance(holder, Run):
            files += contents.of_run(holder, holder.manifest.copies or [])
        own: dict[str, list[Stored]] = {}
        for file in files:
            own.setdefault(file.entry.key, []).append(file)
        for key, its_files in own.items():
            by_key.setdefault(key, []).append(Holding(holder, its_files))
    return by_key


def latest(holdings: list[Holding]) -> tuple[Holding, list[Stored]]:
    """The holding with the latest transcript, and its files with those that only a copy still has."""
    candidates = [holding for holding in holdings if holding.lead.role == TRANSCRIPT] or holdings
    chosen = max(candidates, key=_lateness)
    files = {file.entry.path: file for file in chosen.files}
    for holding in holdings:
        if isinstance(holding.holder, Copy):
            # The client's sweep takes old tool results even from a session that goes on.
            sidecars = {file.entry.path: file for file in holding.files if file.entry.role != TRANSCRIPT}
            files = sidecars | files
    return chosen, sorted(files.values(), key=lambda file: file is chosen.files[-1])


def with_every_sidecar(folder: AgentFolder, holdings: list[Holding]) -> list[Stored]:
    """The latest state, and the files of it that have moved in other runs."""
    files = once_each(folder, latest(holdings)[1])
    seen = {lasting_name(folder, file.entry.path) for file in files}
    for file in (file for holding in holdings for file in holding.files if file.entry.role != TRANSCRIPT):
        if (name := lasting_name(folder, file.entry.path)) not in seen:
            seen.add(name)
            files.insert(0, file)
    return files


def parted_from(chosen: Holding, holdings: list[Holding]) -> list[Holding]:
    """Those with a transcript that the chosen one does not begin with, as when the client began it anew."""
    lead = chosen.lead
    others = {each.lead.sha256: each for each in reversed(holdings) if each.lead.role == TRANSCRIPT}
    others.pop(lead.sha256, None)
    if not others:
        return []
    try:
        starts = blobs.digests_of_starts(chosen.files[-1].read(), {each.lead.size for each in others.values()})
    except OSError:  # the restore reports that
        return []
    # A client may write a transcript again in another form, such as a compressed one, and with all that it had.
    in_its_form = (each for each in others.values() if splitext(each.lead.path)[1] == splitext(lead.path)[1])
    return [each for each in in_its_form if starts.get(each.lead.size) != each.lead.sha256]


def _lateness(holding: Holding) -> tuple[bool, datetime, int]:
    """What a copy has left after its session has moved is older than the run."""
    is_left_over = isinstance(holding.holder, Copy) and holding.holder.record.moved
    return not is_left_over, holding.last_active, holding.lead.size


def lasting_name(folder: AgentFolder, path: str) -> str:
    """A file's path without its project's folder, which the user may rename, and without what the client changes."""
    project = folder.tree.project_of(path)
    return path.replace(f"/{project}/", "//", 1) if project else folder.agent.lasting_name(path)


def once_each(folder: AgentFolder, files: list[Stored]) -> list[Stored]:
    """A copy has a file under each name that it has had. The one that was written last counts."""
    in_copies = (file for file in files if isinstance(file.holder, Copy) and file.entry.session)
    last = {
        lasting_name(folder, file.entry.path): file for file in sorted(in_copies, key=lambda file: file.entry.mtime_ns)
    }
    return [file for file in files if last.get(lasting_name(folder, file.entry.path), file) is file]
