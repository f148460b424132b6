"""What a session start says of the sessions that have vanished or were archived. Each is told once."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from retain.agents import session_ids
from retain.agents.claude import hook_call, paths, transcript_files
from retain.archive import layout
from retain.base import formats, fs, locks, own_folders, state, units
from retain.base.errors import DamagedFileError, RetainError, cause
from retain.sessions import last_seen
from retain.sessions.last_seen import LastSeen, SeenTranscript

_MOST_SHRUNK = 3  # `status` has the others

_LOCK_WAIT = 3  # seconds


def about_vanished(root: Path) -> list[str]:
    try:
        with last_seen.editing(root) as known:
            listed = transcript_files.in_folder(root)
            known.take(
                {id: SeenTranscript(path, status.st_size, mtime_ns=status.st_mtime_ns) for id, path, status in listed}
            )
            has_news = any(not seen.told for seen in known.missing.values())
            return (_tell(known) if has_news else []) + _tell_of_shrunk(known)
    except (OSError, RetainError) as error:
        return [f"It could not look for sessions that have disappeared: {cause(error)}"]


def _tell_of_shrunk(known: LastSeen) -> list[str]:
    lines = []
    for id, seen in known.sessions.items():
        if seen.shrunk and not seen.shrunk.told and not seen.noticed:
            from retain.archive import vanished

            seen.shrunk.told = True
            lines.append(vanished.about_shrunk(id, seen, []))
    return lines[:_MOST_SHRUNK]


def _tell(known: LastSeen) -> list[str]:
    """Its imports are slow, and are needed only once a session is missing."""
    from retain.archive import vanished
    from retain.sessions.agent_folder import open_claude_folder

    found = vanished.examine(open_claude_folder(), known)
    untold = [session for session in found if not known.sessions[session.session].told]
    for session in untold:
        known.sessions[session.session].told = True
    if not untold:
        return []
    text = vanished.summary(untold)
    if lost := [session_ids.short(session.session) for session in untold if not session.copied]:
        text += f" Without a copy: {units.some(lost)}."
    if any(session.copied for session in untold):
        text += f" To bring back what has one: {vanished.restore_command([])}"
    return [f"{text}\n`retain status` lists them, and says whether the client's own sweep is set to take more."]


# Telling the user, once in each project, that it has sessions which the client no longer lists.


class _Project(msgspec.Struct, omit_defaults=True):
    told: bool = False
    last_run: str = ""  # the newest that was looked at, and found to have none of its sessions


class _Projects(msgspec.Struct):
    version: int
    folders: dict[str, _Project] = {}  # by the path of the project's folder among the transcripts


def about_archived(root: Path, project: Path) -> list[str]:
    """A headless session shows the user nothing, and so must not use up the one telling."""
    if hook_call.is_headless(os.environ.get(hook_call.ENTRYPOINT_VARIABLE, "")):
        return []
    name = os.environ.get(hook_call.PROJECT_NAME_VARIABLE) or paths.slug(fs.real(project))
    key = str(root / "projects" / name)
    with suppress(OSError, RetainError):  # this is only a hint, and other checks report the cause
        known = _load().folders.get(key, _Project())
        if known.told or (last_run := _last_run()) <= known.last_run:
            return []
        count = _count_archived(name, since=known.last_run)
        with locks.hold(locks.own("told-archived"), wait=_LOCK_WAIT):
            stored = _load()
            if stored.folders.get(key, known).told:  # by a session that began at the same moment
                return []
            stored.folders[key] = _Project(told=True) if count else _Project(last_run=last_run)
            formats.write_json(_path(), stored)
        if count:
            return [f"This project has {units.count(count, 'archived session')}. To go on with one: retain resume"]
    return []


def _last_run() -> str:
    """The names of runs begin with their time."""
    names = [""]
    for archive in state.load().archives:
        with suppress(OSError):
            names += filter(lambda name: name[:1].isdecimal(), os.listdir(fs.extended(Path(archive, layout.RUNS))))
    return max(names)


def _count_archived(project_folder: str, since: str) -> int:
    """Its imports are slow, and are needed only after a new run."""
    from retain.archive import contents
    from retain.sessions.agent_folder import open_claude_folder

    return contents.only_archived_count(open_claude_folder(), project_folder, since)


def _path() -> Path:
    return own_folders.data_dir() / "told-archived.json"


def _load() -> _Projects:
    """If the record is missing or damaged, each project is told once more."""
    if os.path.lexists(_path()):
        with suppress(DamagedFileError):
            return formats.read_json(_path(), _Projects, advice="")
    return _Projects(formats.VERSION)
