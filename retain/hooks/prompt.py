"""The hook that brings a prompt the cues of notes that did not load. It runs on every prompt, so it imports little."""

import json
import os
import sqlite3

from retain import __version__
from retain.agents.claude import hook_call, settings_places
from retain.base import own_folders
from retain.base.derived_database import BusyError
from retain.memory.recall import cache
from retain.memory.recall.search import RecalledNote, Search

_MOST_CUES = 3  # for one prompt
_CANDIDATES = 10  # the best notes, among which the cues are chosen
_MOST_ROWS = {"projects": 500, "told": 20_000}
_SCHEMA = [
    "CREATE TABLE projects (key TEXT UNIQUE, watched TEXT, stamps BLOB, answer TEXT)",
    "CREATE TABLE told (key TEXT UNIQUE)",
]
# The variables that decide which store a project has, beside the Claude folder.
_CLIENTS_VARIABLES = (hook_call.MEMORY_OFF_VARIABLE, hook_call.PROJECT_NAME_VARIABLE)
_VARIABLES = ("HOME", "USERPROFILE", own_folders.CONFIG_VARIABLE, *_CLIENTS_VARIABLES)
_PREFACE = "retain: these memory notes did not load, and may bear on this prompt. Read one if it applies."


def answer(event: str, call: dict[str, object]) -> dict[str, object]:
    prompt, session = call.get("prompt"), call.get("session_id")
    if not isinstance(prompt, str) or not prompt.strip():
        return {}
    project = os.path.realpath(hook_call.project_folder(call))
    try:
        store, cap = cache.use("prompts", _SCHEMA, lambda database: _store_of(database, project))
        found = Search(store, cap, prompt, _CANDIDATES).cached() if store else []
        # The few are chosen first, so that a repeated prompt does not bring ever weaker ones.
        wanted = [note for note in found if note.is_relevant and not note.loads][:_MOST_CUES]
        if wanted and session:
            wanted = cache.use("prompts", _SCHEMA, lambda database: _claim(database, session, wanted))
    except BusyError:
        return {}
    if not wanted:
        return {}
    text = "\n".join([_PREFACE, *map(_cue_line, wanted)]).encode(errors="replace").decode()
    return hook_call.context_answer(event, text)


def _cue_line(note: RecalledNote) -> str:
    place = f"retired, in {note.path}" if note.retired else f"in {note.path}"
    return f"{note.cue} ({place})"


def _store_of(database: sqlite3.Connection, project: str) -> tuple[str | None, tuple[int, int, str]]:
    """The project's store and the loader's cap, from the cache while nothing that they depend on has changed."""
    claude_dir = os.path.realpath(hook_call.claude_folder())
    # The managed files are in the key, since a new drop-in changes no file that is watched.
    key = json.dumps([__version__, project, claude_dir, *map(os.environ.get, _VARIABLES), *settings_places.managed()])
    row = database.execute("SELECT watched, stamps, answer FROM projects WHERE key = ?", (key,)).fetchone()
    if row and cache.stamp_of_paths(json.loads(row[0])) == row[1]:
        store, cap = json.loads(row[2])
        return store, tuple(cap)
    from retain.hooks import prompt_store

    watched = prompt_store.depends_on(project)
    seen, found = cache.stamp_of_paths(watched), prompt_store.find(project)
    database.execute("REPLACE INTO projects VALUES (?, ?, ?, ?)", (key, json.dumps(watched), seen, json.dumps(found)))
    _trim(database, "projects")
    return found


def _claim(database: sqlite3.Connection, session: object, notes: list[RecalledNote]) -> list[RecalledNote]:
    """The notes that this session has not been told of. They are marked as told."""
    database.execute("BEGIN IMMEDIATE")
    insert = "INSERT OR IGNORE INTO told VALUES (?)"
    new = [note for note in notes if database.execute(insert, (json.dumps([session, note.path]),)).rowcount]
    _trim(database, "told")
    return new


def _trim(database: sqlite3.Connection, table: str) -> None:
    database.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - {_MOST_ROWS[table]}")
