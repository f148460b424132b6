"""`retain archive forget`: one session leaves each archive and the search index, and does not come back."""

import re
from pathlib import Path
from typing import NamedTuple

from retain.archive import contents, dependencies, forgetting, layout, lookup
from retain.archive.contents import Contents
from retain.archive.copies import copying
from retain.archive.copies.stored import Copies
from retain.archive.forgetting import ToForget
from retain.archive.locking import exclusive
from retain.base import fs, own_folders, units
from retain.base.errors import RetainError, cause
from retain.housekeeping import bookkeeping
from retain.housekeeping.undo import repair_interrupted_runs
from retain.replica import removal as from_replica
from retain.replica.files import name_in_replica
from retain.replica.ledger import Removal
from retain.search.index import passages, tables
from retain.sessions import forgotten, installed_agents, last_seen, typed_ids
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.dependencies import Dependent

_WHOLE_ID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Forgetting(NamedTuple):
    folder: AgentFolder
    session: str
    title: str | None
    in_archives: list[ToForget]  # one for each archive that is there
    in_folder: list[str]  # the paths of its files in the agent's folder, which stay
    problems: list[str]  # each names a place that may still hold it
    dependent_forks: list[str]  # their earlier history is in this session
    subagents: list[str]  # those that are sessions of their own, and stay

    @property
    def files(self) -> list[Path]:
        return [file for held in self.in_archives for file in held.files]

    @property
    def in_replica(self) -> Removal | None:
        if not self.folder.config.replica:
            return None
        paths = []
        for held in self.in_archives:
            records = [run.folder / name for run in held.runs for name in (layout.MANIFEST, layout.JOURNAL)]
            root = fs.extended(held.archive.root)
            paths += [name_in_replica(file.relative_to(root).as_posix()) for file in [*held.files, *records]]
        return Removal(self.folder.config.replica, session=self.session, paths=paths)


def prepare(folder: AgentFolder, name: str, chosen: Path | None) -> Forgetting:
    folder = installed_agents.holding(folder, name)
    found = _contents(folder, chosen)
    survey = folder.survey()
    known = found.catalogue()
    ids = {record.id for holder in found.holders for record in holder.sessions}
    ids |= {session.id for session in survey.sessions if session.id}
    ids |= forgotten.sessions(archive.root for archive in found.archives)
    for owner in (owner for archive in found.archives for owner in Copies.all_in(archive)):
        # A copy whose record is damaged is still known by its folder's name.
        ids |= {place.name for place in owner.folders() if place == owner.folder_for(place.name)}
    if not typed_ids.ids_starting_with(name, ids):  # it may be on a drive that is away, or have been swept
        ids = _indexed_sessions()
        if _WHOLE_ID.fullmatch(name.lower()):  # the index's file may keep words of a session that has long gone
            ids.add(name.lower())
    session = typed_ids.one_id(name, ids, " ".join([*found.problems, "`retain search WORDS` finds one."]))
    if not forgotten.PLAIN_ID.fullmatch(session):
        raise RetainError(f"The id '{session}' cannot be a file's name, so no record could be kept of it.")
    problems = found.problems + found.about_away
    if chosen:
        elsewhere = [root for root in lookup.known_roots(folder) if fs.real(root) != found.archives[0].root]
        for root in elsewhere:
            problems.append(f"Archive {root} may hold it too. Without --archive, it is forgotten there as well.")
    held = [forgetting.held_in(archive, session, problems) for archive in found.archives]
    forks = dependencies.dependent_forks(folder, {session}, found.holders, even_in_place=True)
    for each in held:
        _require_a_trash(each, forks)
    in_folder = [file.path for each in survey.sessions if each.id == session for file in each.files]
    in_folder += [file.path for file in copying.swept_files(survey) if session in file.path.lower()]
    everyone: list[Dependent] = [*survey.sessions, *(record for holder in found.holders for record in holder.sessions)]
    subagents = sorted({each.key for each in everyone if each.parent == session})
    return Forgetting(folder, session, known.title(session), held, in_folder, problems, forks, subagents)


def _contents(folder: AgentFolder, chosen: Path | None) -> Contents:
    """An archive that is away, even the configured one, does not stop the work on all else."""
    there, away = lookup.there_and_away(folder, chosen)
    for archive in there:
        archive.require()
    repair_interrupted_runs(folder, there)
    return contents.of_archives(there, away)


def carry_out(job: Forgetting) -> tuple[list[ToForget], int, list[str]]:
    """What has left its archive, how many files that was, and what went wrong."""
    done, files = [], 0
    problems: list[str] = []
    in_replica = job.in_replica  # while the archive can still tell which files those are
    if in_replica:
        from_replica.queue(in_replica)
    with exclusive(None):
        # First, so that no hook copies it again meanwhile.
        own_folders.data_dir().mkdir(0o700, parents=True, exist_ok=True)
        forgotten.record(own_folders.data_dir(), job.session)
    for archive in (held.archive for held in job.in_archives):
        try:
            with exclusive(archive.require()):
                forgotten.record(archive.root, job.session)
                # The question may have waited for hours, so look again.
                held = forgetting.held_in(archive, job.session, problems)
                _require_a_trash(held, job.dependent_forks)
                count = len(held.files)
                forgetting.take_out(held)
            done.append(held)
            files += count
        except (OSError, RetainError) as error:
            problems.append(f"{archive.root} still holds it: {cause(error).rstrip('.')}. Run this command again.")
    last_seen.forget(job.folder.root, [job.session])
    if fs.exists(tables.path()):
        try:
            tables.use(lambda database: passages.scrub(database, passages.texts_of(database, [job.session])))
        except RetainError as error:
            problems.append(f"The search index may still hold its words. {error}")
    if in_replica:
        problems += bookkeeping.take_from_replica(job.folder, in_replica)
    return done, files, problems


def _indexed_sessions() -> set[str]:
    if not fs.exists(tables.path()):
        return set()
    query = "SELECT DISTINCT session FROM texts WHERE session IS NOT NULL"
    return tables.use(lambda database: {session for (session,) in database.execute(query)})


def _require_a_trash(held: ToForget, forks: list[str]) -> None:
    if why := held.why_not_to_the_trash():
        places = held.places
        raise RetainError(
            f"Nothing was forgotten: {why}, and retain never deletes. {dependencies.caution_about(forks)}"
            f"If you are sure, remove {units.count(len(places), 'item')} yourself, "
            "and then run this again to clear the records:\n"
            + "\n".join(f"  {fs.plain(place)}" for place in places or [held.gathered])
        )
