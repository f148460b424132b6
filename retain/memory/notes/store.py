"""A store's files at one moment: on disk, in history, or as a change would leave them."""

import os
import re
import stat
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from retain.agents.claude.paths import INDEX
from retain.errors import RetainError, cause
from retain.system import fs
from retain.text.markdown import front_matter

RETIRED, GENERATED = "retired/", "generated/"
RETIRED_INDEX = f"{RETIRED}INDEX.md"
LARGEST_FILE, MOST_FILES, MOST_BYTES = 16 * fs.MIB, 50_000, 512 * fs.MIB
CONFLICT = re.compile(r"\.sync-conflict-|conflicted copy|\.conflict[.-]|\(conflict", re.IGNORECASE)
# What is not memory, even where settings or a link have put a store among other things.
_FOREIGN = re.compile(
    r"\.git|\.ds_store|settings(\.local)?\.json|\.claude\.json.*|\.?credentials\.json|.*\.jsonl", re.I
)
# The files of a write that is under way, and the name under which the history keeps files from outside the store.
_OURS = re.compile(r"\.retain-(?:[0-9a-f]{16}\.(?:tmp|new|old)|outside)")

Edits = dict[str, bytes | None]  # None removes the file


def decode(data: bytes) -> str:
    """Reversibly, so that an edit leaves all other bytes as they were."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_note(name: str) -> bool:
    lowered = name.lower()
    if not lowered.endswith(".md") or lowered == INDEX.lower() or lowered.startswith((RETIRED, GENERATED)):
        return False
    return "/." not in f"/{name}" and not CONFLICT.search(name)


class Note:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.text = decode(data)

    @cached_property
    def fields(self) -> dict[str, str]:
        return front_matter.fields(self.text)

    @cached_property
    def body(self) -> str:
        return front_matter.body(self.text)

    @property
    def stem(self) -> str:
        return self.name[:-3]

    @property
    def description(self) -> str:
        return self.fields.get("description", "")

    @property
    def indexing(self) -> str:
        """`always`, `never` or nothing."""
        return self.fields.get("index", "").partition("#")[0].strip().lower()


class Store:
    def __init__(self, path: Path, files: Mapping[str, bytes], unread: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.files = files
        self.unread = unread or {}  # name: why

    @cached_property
    def index_name(self) -> str:
        return INDEX if INDEX in self.files else next((n for n in self.files if n.lower() == INDEX.lower()), INDEX)

    @property
    def index(self) -> bytes:
        return self.files.get(self.index_name, b"")

    @cached_property
    def notes(self) -> dict[str, Note]:
        return {name: Note(name, data) for name, data in sorted(self.files.items()) if is_note(name)}

    @cached_property
    def retired(self) -> dict[str, Note]:
        listed = sorted(item for item in self.files.items() if item[0] != RETIRED_INDEX)
        return {n: Note(n, data) for n, data in listed if n.startswith(RETIRED) and is_note(n.removeprefix(RETIRED))}

    def edited(self, edits: Edits) -> "Store":
        files = {name: data for name, data in {**self.files, **edits}.items() if data is not None}
        return Store(self.path, files, self.unread)


def spelling(path: Path, name: str) -> str:
    """A name as the store lists it. Its volume may ignore letter case and Unicode form."""
    place = path
    for part in name.split("/"):
        place /= fs.listed_name(place, part)
    return "/".join(place.parts[len(path.parts) :])


def read(path: Path) -> Store:
    """A store that is gone has no files. The store and its notes may be links; a linked subfolder is not followed."""
    files: dict[str, bytes] = {}
    unread: dict[str, str] = {}
    pending, total = [""] * fs.is_folder(path), 0
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(fs.extended(path / folder)) as listing:
                entries = [e for e in listing if not _FOREIGN.fullmatch(e.name) and not _OURS.fullmatch(e.name)]
        except OSError as error:
            if not folder:
                raise RetainError(f"Cannot read the store {path}: {cause(error)}. Mend its permissions.") from None
            unread[folder] = cause(error)
            continue
        for entry in entries:
            name = folder + entry.name
            try:
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode) and not fs.is_link(status):
                    pending.append(name + "/")
                elif not fs.is_link(status) or (
                    name.lower().endswith(".md") and fs.real(entry.path).suffix.lower() == ".md"
                ):
                    files[name] = fs.read_bytes(entry.path, LARGEST_FILE)
                    total += len(files[name])
            except OSError as error:
                if os.path.lexists(entry.path):
                    unread[name] = "It is a broken link" if isinstance(error, FileNotFoundError) else cause(error)
            if len(files) + len(pending) > MOST_FILES or total > MOST_BYTES:
                raise RetainError(f"{path} holds over {MOST_FILES:,} files or 512 MiB. Name the memory folder itself.")
    return Store(path, files, unread)
