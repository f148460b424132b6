"""What Codex keeps of its threads outside their rollouts: pins in a database and a state file, and names in a list."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from retain.agents import jsonl
from retain.agents.codex import settings
from retain.base import fs
from retain.base.errors import RetainError, cause

_DATABASE = re.compile(r".*\.(?:sqlite3?|db)(?:-wal|-shm|-journal)?")
_STATE = re.compile(r"state_(\d{1,9})\.sqlite")
_NEWEST_KNOWN = 5  # the number in the name of the newest state that has been measured
_PINNED_SECTION = "01984de2-8f74-7c91-a3b2-5c5e937cf318"
_DESKTOP_STATE = ".codex-global-state.json"
_LONGEST_INDEX = 64 * fs.MIB


class _DesktopState(msgspec.Struct):
    pinned: list[str] | None = msgspec.field(default=None, name="pinned-thread-ids")


def databases(root: Path) -> list[Path]:
    folders = dict.fromkeys([root, root / "sqlite", _database_folder(root)])
    return [folder / name for folder in folders for name in _names_in(folder) if _DATABASE.fullmatch(name)]


def pinned(root: Path) -> frozenset[str]:
    """Raises RetainError if there may be pins that cannot be read."""
    desktop_state = root / _DESKTOP_STATE
    return _pinned_in_database(root) | _pinned_in_desktop_app(desktop_state, _stamp(desktop_state))


@lru_cache(maxsize=1)
def _pinned_in_desktop_app(path: Path, stamp: tuple[int, int]) -> frozenset[str]:
    try:
        data = fs.read_bytes(path, _LONGEST_INDEX).removeprefix(b"\xef\xbb\xbf")
        ids = msgspec.json.decode(data, type=_DesktopState).pinned or []
    except FileNotFoundError:
        return frozenset()
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise RetainError(f"Cannot read {path}: {cause(error)}. Start the desktop app once, and try again.") from None
    return frozenset(id.lower() for id in ids)


def _pinned_in_database(root: Path) -> frozenset[str]:
    folder = _database_folder(root)
    states = [(int(name[1]), folder / name[0]) for name in map(_STATE.fullmatch, _names_in(folder)) if name]
    if not states:
        return frozenset()
    number, path = max(states)
    try:
        return _pinned_in(path, number, _stamp(path), _stamp(Path(f"{path}-wal")))
    except (sqlite3.Error, OSError) as error:
        raise RetainError(f"Cannot read {path}: {cause(error)}. Start Codex once, and try again.") from None


def names(root: Path) -> dict[str, str]:
    """The last line for a thread holds. It stays when the rollout has moved."""
    found = {}
    with suppress(OSError):
        for line in fs.read_bytes(root / "session_index.jsonl", _LONGEST_INDEX).splitlines():
            for record in jsonl.on_line(line):
                id, name = jsonl.text_of(record, "id"), jsonl.text_of(record, "thread_name")
                if id and name:
                    found[id] = " ".join(name.split())
    return found


@lru_cache(maxsize=1)
def _pinned_in(path: Path, number: int, stamp: tuple[int, int], log_stamp: tuple[int, int]) -> frozenset[str]:
    """A run asks again before each batch, and the answer holds for as long as the stamps do."""
    with _opened(path, has_a_log=log_stamp[0] > 0) as database:
        columns = {name for (name,) in database.execute("SELECT name FROM pragma_table_info('threads')")}
        tests = ["is_pinned"] if "is_pinned" in columns else []
        if "thread_section_id" in columns:
            tests.append(f"thread_section_id = '{_PINNED_SECTION}'")
            if database.execute("SELECT 1 FROM pragma_table_info('thread_sections') WHERE name = 'name'").fetchone():
                tests.append("thread_section_id IN (SELECT id FROM thread_sections WHERE lower(name) = 'pinned')")
        if not tests and number > _NEWEST_KNOWN:
            raise RetainError(f"{path} has a layout that retain does not know. Upgrade retain.")
        rows = database.execute(f"SELECT id FROM threads WHERE {' OR '.join(tests)}") if tests else []
        return frozenset(str(id).lower() for (id,) in rows)


@contextmanager
def _opened(path: Path, *, has_a_log: bool) -> Iterator[sqlite3.Connection]:
    """An ordinary reader would make or change the `-wal` and `-shm` files beside it. None of these ways does."""
    with ExitStack() as stack:
        address = f"{path.as_uri()}?mode=ro&{'readonly_shm' if has_a_log else 'immutable'}=1"
        if has_a_log and not os.path.exists(f"{path}-shm"):  # such a log can be read only where SQLite may write
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for ending in ("", "-wal"):
                shutil.copyfile(f"{path}{ending}", scratch / f"state{ending}")
            address = (scratch / "state").as_uri()
        yield stack.enter_context(closing(sqlite3.connect(address, uri=True, timeout=2)))


def _database_folder(root: Path) -> Path:
    chosen: object = os.environ.get("CODEX_SQLITE_HOME")
    with suppress(RetainError):  # Codex does not start with such settings, and says why
        chosen = settings.read(root / settings.NAME).get("sqlite_home") or chosen
    is_a_path = isinstance(chosen, str) and chosen and "\0" not in chosen
    return root / os.path.expanduser(str(chosen)) if is_a_path else root


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(fs.extended(folder)))
    except OSError:
        return []


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns
