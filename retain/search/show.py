"""`retain show`: one session, read where it lies."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from retain.base import fs, shell, units
from retain.base.errors import ArchiveAbsentError, RetainError, UsageError, cause
from retain.base.printable import printable
from retain.search import conversation, gathering
from retain.search import scope as search_scope
from retain.search.conversation import Conversation
from retain.search.export.document import Document
from retain.search.gathering import Gathered, Held
from retain.search.sources import File
from retain.sessions import installed_agents, resuming, typed_ids
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.policy import LOG, TRANSCRIPT
from retain.sessions.relocation import Relocations
from retain.sessions.retention import projects
from retain.sessions.session import Place

_REACH = 3  # steps on each side of `--at`


class Request(NamedTuple):
    name: str
    at: int | None
    unfold_all: bool
    is_brief: bool
    archive: Path | None
    run: str | None
    earlier: int
    projects: tuple[str, ...]


class Opened(NamedTuple):
    document: Document
    found: Gathered
    remarks: list[str]
    problems: list[str]  # it grows while the document is read


def open_session(folder: AgentFolder, request: Request) -> Opened:
    problems: list[str] = []
    scope = search_scope.scope_of(folder, request.archive, problems)
    held = gathering.every_file(scope.sources, problems.append)
    held = [each for each in held if folder.chosen_agent in (None, each.file.agent.name)]
    relocations = folder.relocations()
    if request.projects:
        held = [each for each in held if _is_in(request.projects, each.file, relocations)]
    session = _session_named(request.name, held, scope.away, problems)
    found = gathering.gather(gathering.of_session(held, session), request.run, request.earlier)
    if not found:
        wanted = f"in '{printable(request.run)}'" if request.run else "that far back"
        raise RetainError(f"The archive has no state of {session} {wanted}. Without --run and --earlier, it opens.")
    messages = Conversation(found.records, found.spills, problems.append)
    summary = messages.summary()
    own = installed_agents.folder_of(found.records[0].agent, folder) if found.records else folder
    summary.title = own.agent.session_names(own.root).get(session, summary.title)
    if found.records:
        began_in = Place(found.records[0].project or "", summary.cwd)
        summary.cwd = own.relocations().place(began_in, summary.ended).cwd
    if request.at is not None and request.at > summary.messages:
        raise UsageError(f"Session {session} has {units.count(summary.messages, 'message')}, so none is {request.at}.")
    source = found.source
    document = Document(
        session=session,
        summary=summary,
        place=f"archived in {source.archive}, {source.run}" if source.archive else "live",
        to_resume=_to_resume(own, request, session, found, summary.cwd),
        conversation=messages,
        part=conversation.around(messages.steps(), request.at, _REACH) if request.at else None,
        at=request.at,
        unfold_all=request.unfold_all,
        is_brief=request.is_brief,
    )
    remarks = _about_others(folder, session, found)
    if summary.bases:
        earlier = shell.command("retain", "show", summary.bases[-1], *folder.flags)
        remarks.append(f"This is a fork, and has only what came after. To read the earlier part:\n  {earlier}")
    if summary.is_cut_short:
        remarks.append(f"The opening lists only the first {conversation.MOST_LISTED:,} commands or files.")
    return Opened(document, found, remarks, problems)


def require_free(out: Path) -> None:
    if fs.exists(out):
        raise RetainError(f"{printable(out)} exists, and retain overwrites nothing. Give --out another name.")


def export(out: Path, pieces: Iterable[str]) -> None:
    """The file appears whole, or not at all. Like a transcript, it is for its owner alone."""
    target = fs.extended(fs.absolute(out))
    temporary = fs.temporary_beside(target)
    try:
        with open(temporary, "x", encoding="utf-8", newline="\n", opener=fs.open_direct) as file:
            file.writelines(pieces)
        fs.publish(temporary, target)
    except OSError as error:
        require_free(out)
        raise RetainError(f"Cannot write {printable(out)}: {cause(error)}. Choose another place.") from None
    finally:
        fs.discard(temporary)


def _is_in(names: tuple[str, ...], file: File, relocations: Relocations) -> bool:
    if not file.project:
        return True
    place = Place(file.project, file.cwd)
    return projects.includes(names, [place, relocations.place(place)], file.agent)


def _session_named(name: str, held: list[Held], away: list[str], problems: list[str]) -> str:
    ids = {each.session for each in held if each.file.session or each.file.role == TRANSCRIPT}
    if name in ids:
        return name
    if not typed_ids.ids_starting_with(name, ids):
        logs = (each.file for each in held if each.file.role == LOG and not each.file.session)
        ids = {gathering.named_inside(log) or log.name for log in logs}
    if name in ids:
        return name
    if away and not typed_ids.ids_starting_with(name, ids):
        raise ArchiveAbsentError(
            f"There is no session '{printable(name)}' within reach, and the archive {units.some(away, 2)} is not there."
            "\nConnect its drive, and try again."
        )
    return typed_ids.one_id(name, ids, " ".join([*problems, "`retain search WORDS` finds one."]))


def _to_resume(folder: AgentFolder, request: Request, session: str, found: Gathered, cwd: str | None) -> list[str]:
    lead = found.records[0] if found.records else None
    if not lead or lead.role != TRANSCRIPT:
        return []
    resume = resuming.launch(lead.agent, folder.root, session, cwd, lead.path, lead.read(0)).text
    commands = [line.strip() for line in resume.split("\n")] if resume else []
    source = found.source
    if not source.archive:
        return commands
    words = ["retain", "archive", "restore", session, *folder.flags]
    if lead.agent.name != folder.agent.name:
        words += ["--policy", lead.policy.name]
    if request.run and source.run and not request.earlier:
        words += ["--run", source.run]
    if request.earlier:
        words += ["--earlier", str(request.earlier)]
    if request.archive:
        words += ["--archive", source.archive]
    return [shell.command(*words), *commands]


def _about_others(folder: AgentFolder, session: str, found: Gathered) -> list[str]:
    remarks = []
    for source, file in found.others:
        which = ["--run", source.run] if source.run else []
        if file.project != found.records[0].project:
            which.append(f"--project={file.project}")
        if file.earlier:
            which += ["--earlier", str(file.earlier)]
        command = shell.command("retain", "show", session, *which, *folder.flags)
        day = units.day(units.instant(file.mtime_ns / 1e9))
        remarks.append(
            f"Another transcript, last written on {day}, has this id too, and text that this one lacks:\n  {command}"
        )
    return remarks[:3]
