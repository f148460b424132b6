"""The files of one session, out of all the sources that have some of it."""

from contextlib import suppress
from typing import NamedTuple

from retain.agents.reading import Reading
from retain.classify.policy import LOG, TRANSCRIPT
from retain.errors import RetainError, cause
from retain.find.sources import SPILL, File, Report, Source

_SLACK = 60  # seconds
_TELLING_START = 4096  # bytes; two transcripts that begin alike for so long are states of one session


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
    others: list[Held]  # the transcripts of other sessions with this id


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
    """The session as it is in the agent's folder, or else its latest state. None if it has no such state."""
    transcripts = [each for each in held if each.file.role == TRANSCRIPT]
    wanted = [each for each in transcripts or held if (each.source.run or "").startswith(run or "")]
    in_run = [each for each in held if (each.source.run or "").startswith(run or "")]
    # A log may have been rewritten more often than its transcript.
    deep_enough = {each.source.key for each in in_run if each.file.earlier == earlier}
    wanted = [each for each in wanted if each.source.key in deep_enough and each.file.earlier <= earlier]
    if not wanted:
        return None
    chosen = max(wanted, key=_preference)
    start = _start_of(chosen.file)
    alike = [
        each for each in transcripts if _is_in_another_form(each, chosen) or _begin_alike(_start_of(each.file), start)
    ]
    alike += [chosen] if transcripts else []
    others = [each for each in transcripts if each not in alike]
    foreign = {each.source.key for each in others} - {each.source.key for each in alike}
    sidecars = [each for each in held if each.file.role != TRANSCRIPT and each.source.key not in foreign]
    if others:  # a copy may hold the sidecars of an earlier session with this id
        shared, began = {each.source.key for each in others}, _began_ns(chosen.file)
        sidecars = [each for each in sidecars if each.source.key not in shared or each.file.mtime_ns >= began]
    files = _one_of_each(sidecars, chosen.source, earlier)
    logs = sorted((file for file in files if file.role == LOG), key=lambda file: file.name)
    spills = [file for file in files if file.role == SPILL]
    return Gathered(chosen.source, [chosen.file, *logs] if transcripts else logs, spills, others)


def _is_in_another_form(one: Held, other: Held) -> bool:
    """A client that takes up an older form of a transcript writes the whole of it again in its own."""
    return one.file.is_packed != other.file.is_packed and one.file.project == other.file.project


def _preference(held: Held) -> tuple[int, bool, int, int]:
    return held.file.earlier, held.source.archive is None, held.file.mtime_ns, held.file.size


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


def _start_of(file: File) -> bytes:
    start = b""
    with suppress(OSError):
        for chunk in (file.agent.unpacker(file.path) or iter)(file.read(0)):
            if len(start := start + chunk[:_TELLING_START]) >= _TELLING_START:
                break
    return start[:_TELLING_START]


def _begin_alike(one: bytes, other: bytes) -> bool:
    return one.startswith(other) or other.startswith(one)
