"""A store's files at one moment: on disk, in history, or as a change would leave them."""

import os
import re
import stat
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from retain.agents.claude import instruction_files, skill
from retain.agents.claude.loader import INDEX as INDEX
from retain.base import fs
from retain.base.errors import RetainError, cause
from retain.base.markdown import front_matter

if TYPE_CHECKING:
    from retain.agents.protocol import Agent

RETIRED = "retired/"
GENERATED = "generated/"
RETIRED_INDEX = f"{RETIRED}INDEX.md"

LARGEST_FILE = 16 * fs.MIB
_LARGEST_OTHER_INSTRUCTION = 256 * fs.KIB  # a script or a template; what is larger is data
MOST_FILES = 50_000
MOST_BYTES = 512 * fs.MIB

# A copy that a sync tool left: "a.sync-conflict-20260101.md", "a (Bo's conflicted copy).md" or "a.conflict.md".
_CONFLICT = re.compile(r"\.sync-conflict-|conflicted copy|\.conflict[.-]|\(conflict", re.IGNORECASE)
# What is not memory, even where settings or a link have put a store among other things: ".git" or "S.jsonl".
_FOREIGN = re.compile(
    r"\.git|\.ds_store|settings(\.local)?\.json|\.claude\.json.*|\.?credentials\.json|.*\.jsonl", re.IGNORECASE
)
_KEY_FILE = re.compile(
    r"(?!.*\.md$)(?:\.env.*|.*\.(?:env|pem|key|p12|pfx)|id_(?:rsa|dsa|ecdsa|ed25519).*|(?:o?auth|cookie|password).*)",
    re.IGNORECASE,
)
# The files of a write that is under way, and the name under which the history keeps files from outside the store.
_OURS = re.compile(r"\.retain-(?:[0-9a-f]{16}\.(?:tmp|new|old)|outside)")

PASSED_OVER = ""  # as the reason for an unread file: it is none of ours, and is not worth a word

Edits = dict[str, bytes | None]  # None removes the file.


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 survive this and `encode`, so that an edit leaves all other bytes as they were."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_note(name: str) -> bool:
    """Whether a file of this name is a note in use."""
    lowered = name.lower()
    if not lowered.endswith(".md") or lowered == INDEX.lower() or lowered.startswith((RETIRED, GENERATED)):
        return False
    is_hidden = name.startswith(".") or "/." in name
    return not is_hidden and not is_conflict_copy(name)


def is_conflict_copy(name: str) -> bool:
    return "conflict" in name.lower() and _CONFLICT.search(name) is not None


def _is_retired_note(name: str) -> bool:
    return name.startswith(RETIRED) and name != RETIRED_INDEX and is_note(name.removeprefix(RETIRED))


class Note:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.data = data

    @cached_property
    def text(self) -> str:
        return decode(self.data)

    @cached_property
    def fields(self) -> dict[str, str]:
        return front_matter.fields(self.text)

    @cached_property
    def body(self) -> str:
        return front_matter.body(self.text)

    @property
    def stem(self) -> str:
        return self.name[: -len(".md")]

    @property
    def description(self) -> str:
        return self.fields.get("description", "")

    @property
    def indexing(self) -> str:
        """What the note's `index` field asks for: `always`, `never` or nothing."""
        value, _, _comment = self.fields.get("index", "").partition("#")
        return value.strip().lower()


class Store:
    def __init__(
        self,
        path: Path,
        files: Mapping[str, bytes],
        unread: Mapping[str, str] | None = None,
        *,
        are_instructions: bool = False,
        agent: "Agent | None" = None,
    ) -> None:
        """The user's instructions are recorded as a store too, which has the path of the agent's folder.

        `agent` is None for Claude Code.
        """
        self.path, self.are_instructions, self.agent = path, are_instructions, agent
        self.has_an_index = not are_instructions and agent is None  # one whose cap and pointers we know
        self.files = files
        self.unread = unread or {}  # For each file or folder that is there and was not read, the reason.
        # The notes made so far. Stores that come from one another share this, so that a note is parsed only once.
        self._made: dict[str, Note] = {}

    @cached_property
    def index_name(self) -> str:
        """The index's name as it is spelled here, which may be in another letter case."""
        if INDEX in self.files:
            return INDEX
        return next((name for name in self.files if name.lower() == INDEX.lower()), INDEX)

    @property
    def index(self) -> bytes:
        return self.files.get(self.index_name, b"")

    @cached_property
    def notes(self) -> dict[str, Note]:
        """The notes in use, in the order of their names."""
        return {name: self._note(name) for name in sorted(filter(is_note, self.files))}

    @cached_property
    def retired(self) -> dict[str, Note]:
        return {name: self._note(name) for name in sorted(filter(_is_retired_note, self.files))}

    def is_watched(self, name: str) -> bool:
        """Whether the loss of such a file raises an alarm."""
        if self.agent and not self.are_instructions and self.agent.discards_itself(name):
            return False
        return self.are_instructions or name == INDEX or is_note(name) or _is_retired_note(name)

    def holds_text(self, name: str) -> bool:
        """Whether text is safe in such a file, whose own loss would be noticed."""
        return self.is_watched(name) or name == self.index_name

    def edited(self, edits: Edits, unread: Mapping[str, str] | None = None) -> "Store":
        """The store as these edits would leave it. The notes that they do not touch are the same objects."""
        files = dict(self.files)
        for name, data in edits.items():
            if data is None:
                files.pop(name, None)
            else:
                files[name] = data
        unread = self.unread if unread is None else unread
        result = Store(self.path, files, unread, are_instructions=self.are_instructions, agent=self.agent)
        result._made = self._made
        return result

    def _note(self, name: str) -> Note:
        note = self._made.get(name)
        if note is None or note.data != self.files[name]:
            note = self._made[name] = Note(name, self.files[name])
        return note


def spelling(path: Path, name: str) -> str:
    """A name as the store lists it. Its volume may ignore letter case and Unicode form."""
    place = path
    for part in name.split("/"):
        place /= fs.listed_name(place, part)
    return "/".join(place.parts[len(path.parts) :])


def read(path: Path, *, are_instructions: bool = False, agent: "Agent | None" = None) -> Store:
    """A store that is gone has no files. The store and its notes may be links; a linked subfolder is not followed."""
    reader = _InstructionsReader(path, instruction_tops(agent)) if are_instructions else _Reader(path)
    if fs.is_folder(path):
        reader.read_all()
    return Store(path, reader.files, reader.unread, are_instructions=are_instructions, agent=agent)


def read_again(store: Store, names: Iterable[str]) -> Store:
    """The store with these files as they are on disk now. No other file is read."""
    if store.are_instructions:
        return read(store.path, are_instructions=True, agent=store.agent)
    reader = _Reader(store.path)
    wanted = set(names)
    for name in wanted:
        reader.read_one(name)
    unread = {name: why for name, why in store.unread.items() if name not in wanted}
    return store.edited({name: reader.files.get(name) for name in wanted}, unread | reader.unread)


def instruction_tops(agent: "Agent | None") -> tuple[str, ...]:
    return agent.instruction_names if agent else instruction_files.TOPS


def _is_memory(file_name: str) -> bool:
    return not _FOREIGN.fullmatch(file_name) and not _OURS.fullmatch(file_name)


class _Reader:
    """Gathers a store's files from disk, within the limits."""

    def __init__(self, path: Path) -> None:
        self.files: dict[str, bytes] = {}
        self.unread: dict[str, str] = {}
        self._path = path
        self._waiting_folders: list[str] = []  # Each ends in "/", but for the store itself, which is "".
        self._bytes_read = 0

    def read_all(self) -> None:
        self._waiting_folders.append("")
        while self._waiting_folders:
            folder = self._waiting_folders.pop()
            for entry in self._entries(folder):
                self._take(folder + entry.name, entry.path)

    def read_one(self, name: str) -> None:
        """Reads the file only if `read_all` would come to it."""
        parts = name.split("/")
        folders = [self._path.joinpath(*parts[:depth]) for depth in range(1, len(parts))]
        if all(map(_is_memory, parts)) and not any(map(fs.is_link_at, folders)):
            self._take(name, str(fs.extended(self._path / name)))

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(fs.extended(self._path / folder)) as entries:
                return [entry for entry in entries if _is_memory(entry.name)]
        except OSError as error:
            if not folder:
                message = f"Cannot read the store {self._path}: {cause(error)}. Mend its permissions."
                raise RetainError(message) from None
            self.unread[folder] = cause(error)
            return []

    def _take(self, name: str, place: str) -> None:
        try:
            status = os.lstat(place)
            is_link = fs.is_link(status)
            if stat.S_ISDIR(status.st_mode) and not is_link:
                self._waiting_folders.append(name + "/")
            elif _KEY_FILE.fullmatch(name.rpartition("/")[2]):
                self.unread[name] = PASSED_OVER
            elif not is_link or _links_markdown_to_markdown(place):
                self.files[name] = fs.read_bytes(place, LARGEST_FILE)
                self._bytes_read += len(self.files[name])
            else:
                self.unread[f"{name}/" if os.path.isdir(place) else name] = PASSED_OVER
        except OSError as error:
            if os.path.lexists(place):
                self.unread[name] = "It is a broken link" if isinstance(error, FileNotFoundError) else cause(error)
        if len(self.files) + len(self._waiting_folders) > MOST_FILES or self._bytes_read > MOST_BYTES:
            limits = f"{MOST_FILES:,} files or {MOST_BYTES // fs.MIB} MiB"
            raise RetainError(f"{self._path} holds over {limits}. Name the memory folder itself.")


class _InstructionsReader(_Reader):
    """Only text files are taken. A linked folder near the top is followed for its Markdown, as from a dotfiles tree."""

    def __init__(self, path: Path, tops: tuple[str, ...]) -> None:
        super().__init__(path)
        self._tops = tops
        self._linked_folders: tuple[str, ...] = ()

    def _take(self, name: str, place: str) -> None:
        if not instruction_files.may_lead_to_one(name, self._tops):
            return
        is_markdown, is_link = name.lower().endswith(".md"), fs.is_link_at(place)
        is_near_the_top = name.count("/") <= 1  # such as `skills` or `skills/deploy`
        if is_link and is_near_the_top and not is_markdown and not os.path.isfile(place):
            if os.path.isdir(place):
                self._linked_folders += (f"{name}/",)
                self._waiting_folders.append(f"{name}/")
            else:
                self.unread[f"{name}/"] = "It is a broken link"
        elif is_markdown or os.path.isdir(place) or self._is_other_text(name, place):
            super()._take(name, place)
            data = self.files.get(name, b"")
            if (not is_markdown and b"\0" in data) or skill.is_ours(name, data):
                del self.files[name]
                if not is_markdown:
                    self.unread[name] = PASSED_OVER
        else:
            self.unread[name] = PASSED_OVER

    def _is_other_text(self, name: str, place: str) -> bool:
        if not instruction_files.is_one(name, self._tops) or name.startswith(self._linked_folders):
            return False
        return os.path.isfile(place) and os.path.getsize(place) <= _LARGEST_OTHER_INSTRUCTION


def _links_markdown_to_markdown(link: str) -> bool:
    """Any other link is left alone, since it may lead to a file that must stay out of the history, such as a key."""
    return link.lower().endswith(".md") and fs.real(link).suffix.lower() == ".md"
