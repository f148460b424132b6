"""The records of Claude Code's transcripts: their dates, what was said in them, and their titles."""

import os
from collections.abc import Iterator, Sequence

from retain.agents import jsonl, tail, titles
from retain.agents.claude import paths
from retain.agents.protocol import Activity, Beginning, Message, TranscriptFile
from retain.system import fs

MESSAGE_TYPES = ("user", "assistant")
_SESSION_KEYS = ("cwd", "sessionId", "entrypoint")
# A program that uses the client as a library chooses which settings load. `claude -p` is `sdk-cli`, and loads them all.
_LIBRARY_ENTRYPOINTS = ("sdk-py", "sdk-ts")
# The types of record that hold a title, best first, each with the key of its text.
_TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
_TITLE_MARKS = [b'-title"', b'"summary"']
# A title is looked for this near the start and the end of a transcript.
_TITLE_HEAD = 8 * fs.KIB
_TITLE_TAIL = 64 * fs.KIB


def last_activity(file: TranscriptFile, *, need_origin: bool) -> Activity | None:
    last = tail.newest_record(file.path, file.message_types, _SESSION_KEYS)
    if not last:
        return None
    folder = file.project_folder or ""
    cwd = _project_path(last.record, folder)
    entrypoint = jsonl.text_of(last.record, "entrypoint")
    has_left_project = cwd is not None and paths.slug(cwd) != folder
    if file.is_main and (has_left_project or need_origin):
        first = tail.first_record(file.path, file.message_types) or last
        entrypoint = jsonl.text_of(first.record, "entrypoint") or entrypoint
        if has_left_project:
            cwd = _project_path(first.record, folder) or cwd
    # Older clients put a subagent's log beside the transcript, and name its session only inside.
    session = jsonl.text_of(last.record, "sessionId")
    return Activity(last.at, cwd, session, from_desktop="desktop" in (entrypoint or "").lower())


def beginning(path: fs.AnyPath) -> Beginning | None:
    first = tail.first_record(path, MESSAGE_TYPES)
    if not first:
        return None
    return Beginning(first.at, runs_hooks=first.record.get("entrypoint") not in _LIBRARY_ENTRYPOINTS)


def last_project_path(transcript: fs.AnyPath, project_folder: str) -> str | None:
    """The project's path by the transcript's last message."""
    last = tail.newest_record(transcript, MESSAGE_TYPES, _SESSION_KEYS)
    return _project_path(last.record, project_folder) if last else None


def _project_path(record: jsonl.Record, project_folder: str) -> str | None:
    cwd = jsonl.text_of(record, "cwd")
    return paths.project_path(cwd, project_folder) if cwd else None


def messages(record: jsonl.Record, types: Sequence[str]) -> Iterator[Message]:
    """A record that is marked `isMeta` holds text that the client added, and that nobody said."""
    if record.get("type") not in types or record.get("isMeta"):
        return
    body = record.get("message", record)
    if isinstance(body, dict):
        at = jsonl.parse_time(record.get("timestamp"))
        yield Message(record["type"], at, jsonl.text_of_blocks(body.get("content")))


def title(path: fs.AnyPath) -> str | None:
    """The session's title if one is near an end of the file, else its first prompt."""
    with fs.open_regular(path, follow=False) as file:
        head = file.read(titles.HEAD)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _TITLE_TAIL))
        ends = head[:_TITLE_HEAD] + b"\n" + file.read(_TITLE_TAIL)
    return titles.shortened(_stored_title(ends) or titles.first_prompt(head, "user", messages))


def _stored_title(data: bytes) -> str | None:
    latest: dict[str, str | None] = {}  # by the type of record
    for line in jsonl.lines_with(_TITLE_MARKS, data):
        for record in jsonl.on_line(line):
            kind = str(record.get("type"))
            if kind in _TITLE_KEYS:
                latest[kind] = jsonl.text_of(record, _TITLE_KEYS[kind])
    return next((latest[kind] for kind in _TITLE_KEYS if latest.get(kind)), None)
