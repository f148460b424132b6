"""`retain archive forget`: one session leaves each archive and the search index, and does not come back."""

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from retain.archive import contents, dependencies, layout, lookup, trash, volumes
from retain.archive.contents import Contents
from retain.archive.copies import copying
from retain.archive.copies.stored import Copies
from retain.archive.locking import exclusive
from retain.archive.manifest import Entry, JournalLine, Manifest
from retain.archive.runs import Archive, Run
from retain.base import fs, own_folders, units
from retain.base.errors import RetainError, cause
from retain.housekeeping.undo import repair_interrupted_runs
from retain.replica import push
from retain.replica import removal as from_replica
from retain.replica.files import name_in_replica
from retain.replica.ledger import Removal
from retain.search.index import passages, tables
from retain.sessions import forgotten, installed_agents, last_seen, typed_ids
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.dependencies import Dependent

_WHOLE_ID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ToForget(NamedTuple):
    """What one archive has of a session."""

    archive: Archive
    session: str
    runs: list[Run]
    copies: list[tuple[Copies, Path]]  # by their folders, so that one with a damaged record goes too

    @property
    def gathered(self) -> Path:
        return fs.extended(self.archive.root / forgotten.FOLDER / self.session)

    @property
    def places(self) -> list[Path]:
        in_runs = [run.stored(entry) for run in self.runs for entry in run.entries if entry.key == self.session]
        return [place for place in in_runs + [folder for _, folder in self.copies] if fs.exists(place)]

    @property
    def files(self) -> list[Path]:
        """With those that an earlier attempt has gathered."""
        found = []
        for place in [*self.places, self.gathered]:
            found += [Path(top, name) for top, names in fs.walk(place) for name in names] if place.is_dir() else [place]
        return list(filter(fs.exists, found))

    @property
    def is_empty(self) -> bool:
        return not (self.runs or self.copies or fs.exists(self.gathered))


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
    held = [_held_in(archive, session, problems) for archive in found.archives]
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
    known = [Archive(fs.real(chosen)).require()] if chosen else list(map(Archive, lookup.known_roots(folder)))
    there = [archive.require() for archive in known if archive.exists]
    repair_interrupted_runs(folder, there)
    return contents.of_archives(there, away=[archive for archive in known if archive not in there])


def carry_out(job: Forgetting) -> tuple[list[ToForget], int, list[str]]:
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
    for archive in (held.archive for held in job.in_archives):
        try:
            with exclusive(archive.require()):
                forgotten.record(archive.root, job.session)
                # The question may have waited for hours, so look again.
                held = _held_in(archive, job.session, problems)
                _require_a_trash(held, job.dependent_forks)
                count = len(held.files)
                take_out(held)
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
        problems += push.take_from_replica(job.folder, in_replica)
    return done, files, problems


def _indexed_sessions() -> set[str]:
    if not fs.exists(tables.path()):
        return set()
    query = "SELECT DISTINCT session FROM texts WHERE session IS NOT NULL"
    return tables.use(lambda database: {session for (session,) in database.execute(query)})


def _held_in(archive: Archive, session: str, problems: list[str]) -> ToForget:
    runs = []
    for run in (run for run in archive.runs(lambda problem: None) if mentions(run, session)):
        if run.manifest.state == "running":
            problems.append(f"Run {run.id} has it, and is unfinished. Let its machine close it, and run this again.")
        else:
            runs.append(run)
    owned = ((owner, folder) for owner in Copies.all_in(archive) for folder in owner.folders())
    return ToForget(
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


def _require_a_trash(held: ToForget, forks: list[str]) -> None:
    files = held.files
    if not files:
        return
    size = sum(file.lstat().st_size for file in files)
    longest = max(len(file.relative_to(fs.extended(held.archive.root)).as_posix()) for file in files)
    if why := trash.doubt(volumes.of(held.archive.root), size, longest):
        places = held.places
        raise RetainError(
            f"Nothing was forgotten: {why}, and retain never deletes. {dependencies.caution_about(forks)}"
            f"If you are sure, remove {units.count(len(places), 'item')} yourself, "
            "and then run this again to clear the records:\n"
            + "\n".join(f"  {fs.plain(place)}" for place in places or [held.gathered])
        )


# Taking one session out of an archive. The caller holds the archive's lock.
#
# Its files are gathered in one folder, which goes to the trash, and only then do the records change. So if this is cut
# short, the records still name the session, and doing it again finishes it.


def mentions(run: Run, session: str) -> bool:
    return _without(run.manifest, session) != run.manifest


def take_out(held: ToForget) -> None:
    """Raises OSError. If the trash refuses, all is put back."""
    with ExitStack() as locks:
        # Two copies may share a lock, which one process can take only once.
        by_lock = {owner.lock_number(folder.name): (owner, folder) for owner, folder in held.copies}
        for _, (owner, folder) in sorted(by_lock.items()):
            locks.enter_context(owner.locked(folder.name))
        _send_to_trash(held)
    for run in held.runs:
        _strike_from(run, held.session)


def _send_to_trash(held: ToForget) -> None:
    root, moved = fs.extended(held.archive.root), []
    try:
        for place in held.places:
            inside = held.gathered / place.relative_to(root)
            fs.make_folders(root, inside.parent.relative_to(root).as_posix())
            fs.rename(place, inside)
            moved.append((place, inside))
        if fs.exists(held.gathered):
            trash.send(held.gathered)
    except BaseException:
        for place, inside in moved:
            with suppress(OSError):
                fs.rename(inside, place)
        _remove_empty_folders(held.gathered)
        raise


def _strike_from(run: Run, session: str) -> None:
    """The manifest comes last, since it is by the manifest that the session is found."""
    for folder in list(run.files.iterdir()) if run.files.is_dir() else []:
        _remove_empty_folders(folder)
    paths = {entry.path for entry in run.entries if entry.key == session}
    # A line that was torn is left out, as it may hold the session's title.
    lines = [_line_without(line, session, paths) for line in run.journal.records()]
    fs.write_atomic(run.journal.path, b"".join(msgspec.json.encode(line) + b"\n" for line in lines))
    record = _without(run.manifest, session)
    record = replace(record, forgotten=[*(record.forgotten or []), session])
    run.save(record, sealed=run.intact)  # a seal must not hide damage from before


def _without(record: Manifest, session: str) -> Manifest:
    return replace(
        record,
        sessions=[each for each in record.sessions if each.id != session],
        files=_others(record.files, session),
        copies=_others(record.copies, session) if record.copies else record.copies,
        skipped=[skip for skip in record.skipped if skip.session != session],
        folders={path: mode for path, mode in record.folders.items() if session not in path},
    )


def _line_without(line: JournalLine, session: str, paths: set[str]) -> JournalLine:
    return replace(
        line,
        files=_others(line.files, session),
        sessions=[each for each in line.sessions if each.id != session],
        names=[name for name in line.names if name != session and name not in paths],
    )


def _others(entries: list[Entry], session: str) -> list[Entry]:
    return [entry for entry in entries if entry.key != session]


def _remove_empty_folders(top: Path) -> None:
    for folder, _ in reversed(list(fs.walk(top))):
        with suppress(OSError):
            os.rmdir(folder)
