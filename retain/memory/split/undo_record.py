"""What a split keeps for its undo: `splits/<hash of the file's path>/<number>.json` in the data folder."""

import hashlib
import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from retain.errors import RetainError
from retain.system import formats, fs, own_folders


class SplitRecord(msgspec.Struct, frozen=True):
    """Paths are relative to the file's folder, in `/` form. Digests are SHA-256."""

    version: int
    at: datetime
    file: str
    mode: int
    router: str
    successors: dict[str, str]
    new_folders: list[str]  # innermost first
    original_digest: str
    original: str


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def folder_of(file: Path) -> Path:
    return own_folders.data_dir() / "splits" / digest(os.fsencode(file))[:16]


def newest(file: Path) -> Path | None:
    numbered = [path for path in folder_of(file).glob("*.json") if path.stem.isdecimal()]
    return max(numbered, key=lambda path: int(path.stem), default=None)


def read(path: Path) -> SplitRecord:
    advice = "Nothing was changed. Restore it from a backup, or remove it to give up that undo."
    record = formats.read_json(path, SplitRecord, advice)
    if digest(record.original.encode()) != record.original_digest:
        raise RetainError(f"{path} is damaged (the original does not match its digest). {advice}")
    return record


def add(file: Path, record: SplitRecord) -> Path:
    last = newest(file)
    path = folder_of(file) / f"{int(last.stem) + 1 if last else 1}.json"
    for made in fs.make_folders(own_folders.data_dir(), f"splits/{path.parent.name}"):
        fs.sync_folder(made.parent)
    formats.write_json(path, record)
    read(path)
    return path


def remove(path: Path) -> None:
    fs.unlink(path)
    fs.discard_temporary(path.parent)
    with suppress(OSError):
        path.parent.rmdir()
