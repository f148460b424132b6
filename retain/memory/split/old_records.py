"""The records from which a split by retain 0.1.0 is undone. No new ones are written: the history has later splits.

A record is `splits/<digest of the file's path>/<number>.json` in the data folder.
"""

import hashlib
import os
from datetime import datetime
from pathlib import Path

import msgspec

from retain.errors import RetainError
from retain.system import formats, own_folders


class SplitRecord(msgspec.Struct, frozen=True):
    """Paths are relative to the file's folder, in `/` form. Digests are SHA-256."""

    version: int
    at: datetime
    file: str
    mode: int
    router: str  # its digest
    successors: dict[str, str]  # the digest of each
    new_folders: list[str]
    original_digest: str
    original: str


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def newest(file: Path) -> Path | None:
    folder = own_folders.data_dir() / "splits" / digest(os.fsencode(file))[:16]
    numbered = [path for path in folder.glob("*.json") if path.stem.isdecimal()]
    return max(numbered, key=lambda path: int(path.stem), default=None)


def read(path: Path) -> SplitRecord:
    advice = "Nothing was changed. Restore it from a backup, or remove it to give up that undo."
    record = formats.read_json(path, SplitRecord, advice)
    if digest(record.original.encode()) != record.original_digest:
        raise RetainError(f"{path} is damaged (the original does not match its digest). {advice}")
    return record
