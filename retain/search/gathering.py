"""The files of one session, out of all the sources that have some of it."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from retain.agents.reading import Reading
from retain.archive import catalogue
from retain.archive.catalogue import Catalogue, LiveState, SessionState
from retain.archive.holders import Stored
from retain.base.errors import RetainError, cause
from retain.search.sources import SPILL, File, Report, Source
from retain.sessions.policy import LOG, TRANSCRIPT

_SLACK = 60  # seconds


class Held(NamedTuple):
    source: Source
    file: File

    @property
    def session(self) -> str:
        return self.file.session or self.file.name


class Gathered(NamedTuple):
    source: Source  # of its transcript
    records: list[File]  # the transcript, and then the logs by name
    spills: list[File]
    others: list[Held]  # the transcripts with this id that have text which it lacks


def every_file(sources: list[Source], problem: Report) -> list[Held]:
    found = []
    for source in sources:
        try:
            found += [Held(source, file) for file in source.files(set())[0]]
        except (OSError, RetainError) as error:
            problem(f"{source.run} is left out. {cause(error)}")
    return found


def of_session(held: list[Held], session: str) -> list[Held]:
    """Older clients put a subagent's log beside the transcript, and name its session only inside."""
    own = [each for each in held if each.session == session]
    projects = {each.file.project for each in own}
    unnamed = (each for each in held if each.file.role == LOG and not each.file.session)
    nearby = (each for each in unnamed if each.file.project in projects or not own)
    return own + [each for each in nearby if each not in own and named_inside(each.file) == session]


def named_inside(file: File) -> str | None:
    reading = Reading(file.agent, file.as_transcript)
    with suppress(OSError):
        for _ in reading.messages(file.read(0)):
            if reading.parser.session:
                break
    return reading.parser.session.lower() if reading.parser.session else None


def gather(held: list[Held], run: str | None, earlier: int) -> Gathered | None:
    """The session in its newest state, or in the one that is named. None if it has no such state."""
    transcripts = [each for each in held if each.file.role == TRANSCRIPT]
    wanted = [each for each in transcripts or held if (each.source.run or "").startswith(run or "")]
    if earlier:
        # A log may have been rewritten more often than its transcript.
        in_run = [each for each in held if (each.source.run or "").startswith(run or "")]
        deep_enough = {each.source.key for each in in_run if each.file.earlier == earlier}
        wanted = [each for each in wanted if each.source.key in deep_enough and each.file.earlier <= earlier]
    if not wanted:
        return None
    known, states = _catalogue_of(transcripts)
    keys = dict.fromkeys(state.key for state in states)  # one, unless a file's path is all that names its session
    standing = [states[state] for key in keys for state in known.states(key)]
    chosen = standing[0] if standing and not (run or earlier) else _named_state(wanted, earlier)
    own = next((state for state, each in states.items() if each is chosen), None)
    alike = [each for state, each in states.items() if not own or state is own or catalogue.same_session(state, own)]
    others = [each for each in states.values() if each not in alike]
    foreign = {each.source.key for each in others} - {each.source.key for each in alike}
    sidecars = [each for each in held if each.file.role != TRANSCRIPT and each.source.key not in foreign]
    if others:  # a copy may hold the sidecars of an earlier session with this id
        shared, began = {each.source.key for each in others}, _began_ns(chosen.file)
        sidecars = [each for each in sidecars if each.source.key not in shared or each.file.mtime_ns >= began]
    files = _one_of_each(sidecars, chosen.source, earlier)
    parted = [each for each in standing if each is not chosen]
    logs = sorted((file for file in files if file.role == LOG), key=lambda file: file.name)
    spills = [file for file in files if file.role == SPILL]
    return Gathered(chosen.source, [chosen.file, *logs] if transcripts else logs, spills, parted)


def _catalogue_of(transcripts: list[Held]) -> tuple[Catalogue, dict[SessionState, Held]]:
    """Also returns the file of each of its states."""
    states: dict[SessionState, Held] = {}
    live = []
    for each in (each for each in transcripts if not each.file.holder):
        file = each.file
        live.append(LiveState(each.session, file.path, file.size, file.mtime_ns, partial(file.read, 0)))
        states[live[-1]] = each
    by_slot = {(each.file.holder, each.file.slot): each for each in transcripts}
    known = Catalogue([], live)
    for holder in dict.fromkeys(each.file.holder for each in transcripts):
        if holder:
            own = [Stored(holder, entry) for entry in holder.entries if (holder, entry.stored) in by_slot]
            known.add(holder, own)
    for key in known.archived_keys:
        states |= {state: by_slot[state.holder, state.lead.stored] for state in known.held(key)}
    return known, states


def _named_state(wanted: list[Held], earlier: int) -> Held:
    """The version that lies so far back, or else the one nearest to it."""

    def nearness(held: Held) -> tuple[int, bool, int, int]:
        return -abs(earlier - held.file.earlier), held.source.archive is None, held.file.mtime_ns, held.file.size

    return max(wanted, key=nearness)


def _one_of_each(sidecars: list[Held], source: Source, earlier: int) -> list[File]:
    """Each as the source has it, so many versions back. One that it lacks comes in its latest state."""

    def preference(held: Held) -> tuple[bool, int, int, int]:
        is_asked_for = held.source.key == source.key and held.file.earlier <= earlier
        return is_asked_for, held.file.earlier * (1 if is_asked_for else -1), held.file.mtime_ns, held.file.size

    return list(
        {(file.role, file.agent.lasting_name(file.name)): file for _, file in sorted(sidecars, key=preference)}.values()
    )


def _began_ns(file: File) -> float:
    """A little before its first message, since some volumes round the times of files."""
    with suppress(OSError):
        for message in Reading(file.agent, file.as_transcript).messages(file.read(0)):
            if message.at:
                return (message.at.timestamp() - _SLACK) * 1e9
    return 0
