"""`retain archive restore`: one session, ready to resume; a project's; one copied file; or all that has vanished."""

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
from retain.retention import projects
from retain.system import fs, shell, units
from retain.system.printable import printable
from retain.workflows.steps import agent_folder, contents, installed_agents, lookup, restore_many, resuming, vanished
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.contents import Contents
from retain.workflows.steps.holdings import Holding, by_key_in, lasting_name, latest, once_each
from retain.workflows.steps.relocating import Relocator
from retain.workflows.steps.restored_times import Times
from retain.workflows.steps.resuming import Launch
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
    folder = installed_agents.with_layout_of(chosen.holder.policy, folder)
    warnings += _about_other_runs(folder, key, holdings, files) + restore_many.about_parted(folder, key, holdings)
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
    job = for_files(folder, chosen.holder, files, request.to, Times.FRESH, warnings + found.problems)
    return job, launch_after(job, key, files[-1]).text if chosen.lead.role == TRANSCRIPT else None


def prepare_project(folder: AgentFolder, names: tuple[str, ...], request: Request) -> Restoration:
    """Every session of these projects that the archive has."""
    found, warnings = _contents(folder, request)
    by_key = restore_many.of_this_agent(folder, found, _sessions_of(folder, found, names))
    job = restore_many.newest_states(folder, by_key, request.to, Times.FRESH_IF_SWEPT, warnings + found.problems)
    if job:
        return job._replace(may_lack_some=bool(found.problems))
    none = f"The archive has no session of {units.some(list(names))}. `retain archive list --sessions` lists them."
    raise RetainError(" ".join([*found.problems, none, *agent_folder.about_other_agents(folder)]))


def _sessions_of(folder: AgentFolder, found: Contents, names: tuple[str, ...]) -> set[str]:
    """A project is known by its present name, and by the one that it had."""
    relocator, ids = Relocator(folder), set()
    for holder in found.holders:
        for record in holder.sessions:
            places = lookup.places(record) + lookup.places(relocator.record(holder, record))
            if projects.includes(names, places, folder.agent):
                ids.add(record.id)
    return ids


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
    return for_files(folder, source, files, request.to, Times.FRESH, warnings + found.problems), []


def _copies_from_elsewhere(folder: AgentFolder, found: Contents, own: set[str]) -> list[str]:
    owners = {copy.id: copy.owner.origin for copy in found.copies if copy.id not in own}
    return [
        f"The archive also has copies from {origin.claude_dir} on {origin.host}. To bring those here:\n"
        f"  {vanished.restore_command(['--run', id, *_flags_for(origin.policy, folder)])}"
        for id, origin in owners.items()
    ]


def _flags_for(recorded: Policy, folder: AgentFolder) -> list[str]:
    """Those of the folder that has the layout of these files, whichever one the user has named."""
    unnamed = folder._replace(is_alone=False, chosen_dir=None)
    own = installed_agents.with_layout_of(recorded, unnamed)
    return folder.flags if own is unnamed else own.flags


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


def launch_after(job: Restoration, id: str, transcript: Stored) -> Launch:
    records = (record for record in transcript.holder.sessions if record.id == id)
    cwd = next((Relocator(job.folder).record(transcript.holder, record).cwd for record in records), None)
    return resuming.launch(job.folder.agent, job.target.root, id, cwd, transcript.entry.path, transcript.read())
