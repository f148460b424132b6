"""`retain archive restore`: one session, ready to resume; one copied file; or all that has vanished."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain.archive.copies.stored import Copies, Copy
from retain.archive.holders import Stored
from retain.archive.manifest import Entry
from retain.archive.runs import Run
from retain.classify.policy import TRANSCRIPT, Policy
from retain.errors import RetainError
from retain.system import fs, shell, units
from retain.system.printable import printable
from retain.workflows.steps import contents, installed_agents, lookup, resuming, vanished
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.contents import Contents
from retain.workflows.steps.holdings import Holding, by_key_in, lasting_name, latest, once_each
from retain.workflows.steps.relocating import Relocator
from retain.workflows.undo import Restoration, for_files, settle_archives


class Request(NamedTuple):
    """As given on the command line."""

    archive: Path | None
    run: str | None
    to: Path | None
    earlier: int  # how many versions back


def prepare(folder: AgentFolder, name: str, request: Request) -> tuple[Restoration, str | None]:
    """`name` is a session's id, the start of one, or a file's path. Also returns the command that resumes it."""
    found, warnings = _contents(folder, request)
    by_key = by_key_in(found, with_references=request.run is not None)
    key = _key_for(folder, name, by_key, found)
    holdings = by_key[key]
    chosen, files = latest(holdings)
    if not folder.is_alone and not folder.chosen_dir:
        folder = _folder_for(chosen.holder.policy, folder)
    warnings += _about_other_runs(folder, key, holdings, files)
    if not request.run:
        files = once_each(folder, files)
    if len(holdings) > 1:
        warnings += lookup.wrong_clocks([each.holder.folder for each in holdings if isinstance(each.holder, Run)])
    earlier = _earlier_versions(holdings, chosen)
    if request.earlier > len(earlier):
        raise RetainError(f"The archive has {units.count(len(earlier), 'earlier version')} of {printable(key)}.")
    if request.earlier:
        files[-1] = earlier[request.earlier - 1]
    elif earlier:
        command = shell.command("retain", "archive", "restore", key, "--earlier", "1", "--to", "earlier", *folder.flags)
        warnings.append(
            f"{printable(chosen.lead.path)} was rewritten or cut short after it was copied. The archive also has "
            f"{units.count(len(earlier), 'earlier version')}:\n  {command}"
        )
    job = for_files(folder, chosen.holder, files, request.to, touch=True, warnings=warnings + found.problems)
    return job, _resume_command(job, key, files[-1]) if chosen.lead.role == TRANSCRIPT else None


def prepare_vanished(folder: AgentFolder, request: Request) -> tuple[Restoration | None, list[str]]:
    """All that has left this folder other than by a run, or all that is missing of the copies that were named.

    If there is nothing, it returns the commands for the copies that come from elsewhere.
    """
    found, warnings = _contents(folder, request)
    survey = folder.survey()
    in_place = {lasting_name(folder, file.path) for session in survey.sessions for file in session.files}
    own = {request.run} if request.run else {Copies.own(archive, folder.root).id for archive in found.archives}
    gone = vanished.look(folder, survey)
    noticed = {session.session for session in gone}
    copied = {copy.record.key for copy in found.copies if copy.id in own and not copy.record.moved}
    files: list[Stored] = []
    for key, holdings in by_key_in(found, with_references=False).items():
        if key not in noticed and key not in copied:
            continue
        chosen, all_files = latest(holdings)
        if isinstance(chosen.holder, Run) and key not in noticed:
            continue  # a run has moved it, and its copy has yet to go
        # A session that was moved to another project's folder has not vanished.
        has_moved = lasting_name(folder, chosen.lead.path) in in_place and not _is_there(folder, chosen.lead)
        if has_moved:
            continue
        for file in once_each(folder, all_files):
            if lasting_name(folder, file.entry.path) not in in_place and not _is_there(folder, file.entry):
                files.append(file)
    if not files:
        return None, _copies_from_elsewhere(folder, found, own)
    source = next((file.holder for file in files if isinstance(file.holder, Copy)), files[0].holder)
    warnings += filter(None, [vanished.about_older_copies(gone)])
    return for_files(folder, source, files, request.to, touch=True, warnings=warnings + found.problems), []


def _copies_from_elsewhere(folder: AgentFolder, found: Contents, own: set[str]) -> list[str]:
    owners = {copy.id: copy.owner.origin for copy in found.copies if copy.id not in own}
    return [
        f"The archive also has copies from {origin.claude_dir} on {origin.host}. To bring those here:\n"
        f"  {vanished.restore_command(['--run', id, *_folder_for(origin.policy, folder).flags])}"
        for id, origin in owners.items()
    ]


def _folder_for(recorded: Policy, folder: AgentFolder) -> AgentFolder:
    """The one that has the layout of these files."""
    with suppress(RetainError):  # an agent that only a newer retain knows
        if recorded.projects_folder != folder.policy.projects_folder:
            return installed_agents.folder_of(recorded.client, folder)
    return folder


def _is_there(folder: AgentFolder, entry: Entry) -> bool:
    return os.path.lexists(folder.tree.at(entry.path))


def _contents(folder: AgentFolder, request: Request) -> tuple[Contents, list[str]]:
    archives = [] if request.run else lookup.to_read(folder, request.archive)[0]
    warnings = settle_archives(folder, archives)
    found = contents.find(folder, request.archive, request.run)
    found.problems.extend(found.about_away)
    return found, warnings


def _key_for(folder: AgentFolder, name: str, by_key: dict[str, list[Holding]], found: Contents) -> str:
    """A path may be whole, or relative to the agent's folder. A file's bare name will do if only one has it."""
    paths: list[str | None] = [name.replace("\\", "/")]
    with suppress(FileNotFoundError):  # the current folder has been deleted
        place = fs.absolute(name)
        paths.append(folder.tree.relative(fs.real(place.parent) / place.name))
    for path in paths:
        if path and path in by_key:
            return path
    namesakes = [key for key in by_key if "/" in key and key.rpartition("/")[2] == name]
    if len(namesakes) > 1:
        raise RetainError(f"'{printable(name)}' fits {units.some(namesakes, 3)}. Give the whole path.")
    if namesakes:
        return namesakes[0]
    ids = (key for key, holdings in by_key.items() if holdings[0].lead.session)
    advice = "`retain search WORDS` finds one, and `retain archive list --sessions` lists the copied files too."
    return lookup.one_id(name, ids, " ".join([*found.problems, advice]))


def _earlier_versions(holdings: list[Holding], chosen: Holding) -> list[Stored]:
    """The other versions of the transcript, or of the single file, that copies have. The newest comes first."""
    lead, found = chosen.lead, []
    for copy in (holding.holder for holding in holdings if isinstance(holding.holder, Copy)):
        versions = reversed(copy.record.files) if copy.record.moved else copy.earlier
        found += [Stored(copy, entry) for entry in versions if entry.path == lead.path and entry.sha256 != lead.sha256]
    return found


def _about_other_runs(folder: AgentFolder, key: str, holdings: list[Holding], files: list[Stored]) -> list[str]:
    seen, warnings = {lasting_name(folder, file.entry.path) for file in files}, []
    for holding in holdings:
        more = {lasting_name(folder, file.entry.path) for file in holding.files} - seen
        if more:
            seen |= more
            holder = holding.holder
            command = shell.command("retain", "archive", "restore", key, "--run", holder.id, *folder.flags)
            where = f"Run {holder.id}" if isinstance(holder, Run) else "A copy"
            warnings.append(f"{where} has {units.count(len(more), 'more file')} of this session:\n  {command}")
    return warnings


def _resume_command(job: Restoration, id: str, transcript: Stored) -> str | None:
    records = (record for record in job.source.sessions if record.id == id)
    cwd = next((Relocator(job.folder).record(job.source, record).cwd for record in records), None)
    return resuming.command(job.folder.agent, job.target.root, id, cwd, transcript.entry.path, transcript.read())
