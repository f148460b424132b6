"""Which losses the user has been told of at the start of a session, so that each is told once."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from retain.base import formats, locks, own_folders
from retain.base.errors import RetainError
from retain.base.state import Instant

_LOCK_WAIT = 3  # seconds

ByStore = dict[str, dict[str, datetime]]  # for each store, when the loss of each file was first seen


class _Told(msgspec.Struct):
    version: int
    folders: dict[str, dict[str, dict[str, Instant]]] = {}  # by Claude folder


def news(claude_dir: Path, losses: ByStore) -> ByStore:
    """Those of the present losses that have not been told. All now count as told, if that can be recorded."""
    told = _load().folders.get(str(claude_dir), {})
    if told == losses:
        return {}
    with suppress(OSError, RetainError), locks.hold(locks.own("told-losses"), wait=_LOCK_WAIT):
        stored = _load()
        told = stored.folders.get(str(claude_dir), {})
        stored.folders[str(claude_dir)] = losses
        formats.write_json(_path(), stored)
    untold = {store: dict(files.items() - told.get(store, {}).items()) for store, files in losses.items()}
    return {store: files for store, files in untold.items() if files}


def _path() -> Path:
    return own_folders.data_dir() / "told-losses.json"


def _load() -> _Told:
    """If the record is missing or damaged, the losses are told once more."""
    with suppress(RetainError):
        return formats.read_json(_path(), _Told, advice="")
    return _Told(formats.VERSION)
