"""`retain archive forget`: one session leaves each archive and the search index, and does not come back."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retain.archive import contents, dependencies, forgetting, layout, lookup, trash, volumes
from retain.archive.contents import Contents
from retain.archive.copies import copying
from retain.archive.copies.stored import Copies
from retain.archive.forgetting import Holdings
from retain.archive.locking import exclusive
from retain.archive.runs import Archive
from retain.base import fs, own_folders, units
from retain.base.errors import RetainError, cause
from retain.housekeeping.undo import settle_archives
from retain.replica import push
from retain.replica import removal as from_replica
from retain.replica.files import name_in_replica
from retain.replica.ledger import Removal
from retain.search.index import removal, tables
from retain.sessions import forgotten, installed_agents, last_seen, typed_ids
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.dependencies import Kin

_WHOLE_ID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Forgetting(NamedTuple):
    folder: AgentFolder
    session: str
    title: str | None
    holdings: list[Holdings]  # one for each archive that is there
    in_folder: list[str]  # the paths of its files in the agent's folder, which stay
    problems: list[str]  # each names a place that may still hold it
    dependent_forks: list[str]  # their earlier history is in this session
    subagents: list[str]  # those that are sessions of their own, and stay

    @property
    def files(self) -> list[Path]:
        return [file for holdings in self.holdings for file in holdings.files]

    @property
    def in_replica(self) -> Removal | None:
        if not self.folder.config.replica:
            return None
        paths = []
        for holdings in self.holdings:
            records = [run.folder / name for run in holdings.runs for name in (layout.MANIFEST, layout.JOURNAL)]
            root = fs.extended(holdings.archive.root)
            paths += [name_in_replica(file.relative_to(root).as_posix()) for file in [*holdings.files, *records]]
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
    holdings = [_held_in(archive, session, problems) for archive in found.archives]
    forks = dependencies.dependent_forks(folder, {session}, found.holders, even_in_place=True)
    for each in holdings:
        _require_a_trash(each, forks)
    in_folder = [file.path for each in survey.sessions if each.id == session for file in each.files]
    in_folder += [file.path for file in copying.swept_files(survey) if session in file.path.lower()]
    everyone: list[Kin] = [*survey.sessions, *(record for holder in found.holders for record in holder.sessions)]
    subagents = sorted({each.key for each in everyone if each.parent == session})
    return Forgetting(folder, session, known.title(session), holdings, in_folder, problems, forks, subagents)


def _contents(folder: AgentFolder, chosen: Path | None) -> Contents:
    """An archive that is away, even the configured one, does not stop the work on all else."""
    known = [Archive(fs.real(chosen)).require()] if chosen else list(map(Archive, lookup.known_roots(folder)))
    there = [archive.require() for archive in known if archive.exists]
    settle_archives(folder, there)
    return contents.of_archives(there, away=[archive for archive in known if archive not in there])


def carry_out(job: Forgetting) -> tuple[list[Holdings], int, list[str]]:
    """What has left its archive, how many files that was, and what went wrong."""
    done, files = [], 0
    problems: list[str] = []
    in_replica = job.in_replica  # while the archive can still tell which files those are
    if in_replica:
        from_replica.note(in_replica)
    with exclusive(None):
        # First, so that no hook copies it again meanwhile.
        own_folders.data_dir().mkdir(0o700, parents=True, exist_ok=True)
        forgotten.record(own_folders.data_dir(), job.session)
    for archive in (holdings.archive for holdings in job.holdings):
        try:
            with exclusive(archive.require()):
                forgotten.record(archive.root, job.session)
                # The question may have waited for hours, so look again.
                holdings = _held_in(archive, job.session, problems)
                _require_a_trash(holdings, job.dependent_forks)
                count = len(holdings.files)
                forgetting.carry_out(holdings)
            done.append(holdings)
            files += count
        except (OSError, RetainError) as error:
            problems.append(f"{archive.root} still holds it: {cause(error).rstrip('.')}. Run this command again.")
    last_seen.forget(job.folder.root, [job.session])
    if fs.exists(tables.path()):
        try:
            tables.use(lambda database: removal.scrub(database, removal.texts_of(database, [job.session])))
        except RetainError as error:
            problems.append(f"The search index may still hold its words. {error}")
    if in_replica:
        problems += push.take_from_replica(job.folder, in_replica)
    return done, files, problems


def _indexed_sessions() -> set[str]:
    if not fs.exists(tables.path()):
        return set()
    query = "SELECT DISTINCT session FROM texts WHERE session IS NOT NULL"
    return tables.use(lambda database: {session for (session,) in database.execute(query)})


def _held_in(archive: Archive, session: str, problems: list[str]) -> Holdings:
    runs = []
    for run in (run for run in archive.runs(lambda problem: None) if forgetting.mentions(run, session)):
        if run.manifest.state == "running":
            problems.append(f"Run {run.id} has it, and is unfinished. Let its machine close it, and run this again.")
        else:
            runs.append(run)
    owned = ((owner, folder) for owner in Copies.all_in(archive) for folder in owner.folders())
    return Holdings(
        archive, session, runs, [(owner, folder) for owner, folder in owned if _is_of(owner, folder, session)]
    )


def _is_of(owner: Copies, folder: Path, session: str) -> bool:
    """An upload, or an orphaned transcript, has its session's id in its path."""
    if folder == owner.folder_for(session):
        return True
    with suppress(RetainError):
        copy = owner.open(folder)
        return copy is not None and not copy.sessions and session in copy.record.key.lower()
    return False


def _require_a_trash(holdings: Holdings, forks: list[str]) -> None:
    files = holdings.files
    if not files:
        return
    size = sum(file.lstat().st_size for file in files)
    longest = max(len(file.relative_to(fs.extended(holdings.archive.root)).as_posix()) for file in files)
    if why := trash.doubt(volumes.of(holdings.archive.root), size, longest):
        places = holdings.places
        raise RetainError(
            f"Nothing was forgotten: {why}, and retain never deletes. {dependencies.caution_about(forks)}"
            f"If you are sure, remove {units.count(len(places), 'item')} yourself, "
            "and then run this again to clear the records:\n"
            + "\n".join(f"  {fs.plain(place)}" for place in places or [holdings.gathered])
        )
