"""The record of when the hooks were installed, and of the sessions in which they ran."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from retain.base import formats, fs, own_folders, units
from retain.base.errors import RetainError
from retain.base.state import Instant
from retain.base.state_file import OnDamage, StateFile

MOST_SESSIONS = 100  # for each Claude folder
_MOST_FOLDERS = 20
_MOST_FILES = 500
_LONGEST_ID = 100  # characters; the client's have 36
_LOCK_WAIT = 3  # seconds
_T = TypeVar("_T")


class Trace(msgspec.Struct):
    """The hook ran as a session began, or was resumed."""

    session: str
    at: Instant


class _Stored(msgspec.Struct):
    """In each table and list, the newest comes last."""

    version: int
    installed: dict[str, Instant] = {}  # by settings file: when the hooks in it were written
    traces: dict[str, list[Trace]] = {}  # by Claude folder


def of(claude_dir: Path) -> list[Trace]:
    return _file().load_if_readable().traces.get(str(fs.real(claude_dir)), [])


def installed_at(settings_file: Path) -> datetime | None:
    return _file().load_if_readable().installed.get(str(fs.real(settings_file)))


def settings_files() -> list[Path]:
    """Those into which the hooks were ever installed."""
    return list(map(Path, _file().load_if_readable().installed))


def leave(claude_dir: Path, session: str | None) -> None:
    folder = str(fs.real(claude_dir))
    trace = Trace((session or "").lower()[:_LONGEST_ID], units.now())
    with suppress(OSError, RetainError), _file().editing() as stored:  # a full disk must not stop the hook
        others = [earlier for earlier in stored.traces.get(folder, []) if earlier.session != trace.session]
        _put_last(stored.traces, folder, [*others, trace][-MOST_SESSIONS:], _MOST_FOLDERS)


def note_install(settings_file: Path) -> None:
    with suppress(OSError, RetainError), _file().editing() as stored:
        _put_last(stored.installed, str(fs.real(settings_file)), units.now(), _MOST_FILES)


def _put_last(table: dict[str, _T], key: str, value: _T, most: int) -> None:
    """The oldest entries make room."""
    table.pop(key, None)
    table[key] = value
    for oldest in list(table)[:-most]:
        del table[oldest]


def _file() -> StateFile[_Stored]:
    """One that is damaged begins again, since one more session says all that it said."""
    path, empty = own_folders.data_dir() / "hook-traces.json", lambda: _Stored(formats.VERSION)
    return StateFile(path, _Stored, empty, lock="hook-traces", on_damage=OnDamage.BEGIN_ANEW, wait=_LOCK_WAIT)
