"""What a session start says of the sessions that have disappeared since the last one. Each is told once."""

from pathlib import Path

from retain.agents import session_ids
from retain.agents.claude import transcript_files
from retain.base import units
from retain.base.errors import RetainError, cause
from retain.sessions import last_seen
from retain.sessions.last_seen import Census, Seen

_MOST_SHRUNK = 3  # `status` has the others


def news(root: Path) -> list[str]:
    try:
        with last_seen.editing(root) as known:
            listed = transcript_files.in_folder(root)
            known.take({id: Seen(path, status.st_size, mtime_ns=status.st_mtime_ns) for id, path, status in listed})
            has_news = any(not seen.told for seen in known.missing.values())
            return (_tell(known) if has_news else []) + _tell_of_shrunk(known)
    except (OSError, RetainError) as error:
        return [f"It could not look for sessions that have disappeared: {cause(error)}"]


def _tell_of_shrunk(known: Census) -> list[str]:
    lines = []
    for id, seen in known.sessions.items():
        if seen.shrunk and not seen.shrunk.told and not seen.noticed:
            from retain.archive import vanished

            seen.shrunk.told = True
            lines.append(vanished.about_shrunk(id, seen, []))
    return lines[:_MOST_SHRUNK]


def _tell(known: Census) -> list[str]:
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
