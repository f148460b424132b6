"""Byproducts gathered into sessions, and dated."""

from collections import defaultdict
from datetime import datetime
from functools import cache
from typing import NamedTuple

from retain import units
from retain.classify.policy import LOG, TRANSCRIPT, Policy
from retain.classify.scan import Byproduct, Scan
from retain.classify.tree import Tree
from retain.claude import paths, transcripts
from retain.claude.transcripts import Message

BY_MESSAGE, BY_MTIME = "message", "mtime"


class Place(NamedTuple):
    folder: str  # the name of the project folder
    cwd: str | None


class Session(NamedTuple):
    """A transcript with its sidecars, or a single byproduct that has no transcript."""

    id: str | None
    files: list[Byproduct]  # transcripts last
    places: list[Place]
    last_active: datetime
    dated_by: str
    entrypoint: str | None = None
    unreadable: bool = False

    @property
    def key(self) -> str:
        return self.id or self.files[-1].path

    @property
    def has_transcript(self) -> bool:
        return self.files[-1].role == TRANSCRIPT

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def from_desktop(self) -> bool:
        return "desktop" in (self.entrypoint or "").lower()


def read_tails(tree: Tree, scan: Scan, policy: Policy) -> dict[str, Message]:
    messages = {}
    project_path = cache(paths.project_path)
    for file in scan.byproducts:
        if file.role in (TRANSCRIPT, LOG):
            try:
                message = transcripts.last_message(tree.at(file.path), policy.message_types)
            except OSError as error:
                scan.failed(file.path, error)
                continue
            if message and message.cwd:
                message = Message(message.at, project_path(message.cwd, tree.project_of(file.path) or ""), *message[2:])
            if message:
                messages[file.path] = message
    return messages


def gather(tree: Tree, scan: Scan, messages: dict[str, Message]) -> list[Session]:
    groups: dict[str, list[Byproduct]] = defaultdict(list)
    for file in sorted(scan.byproducts):
        if not file.session and (message := messages.get(file.path)) and message.session:
            file = file._replace(session=message.session.lower())
        groups[file.session or file.path].append(file)
    unreadable = "\0".join(scan.unreadable).lower()
    sessions = []
    for key, files in groups.items():
        partly_seen = key.lower() in unreadable
        if len(files) > 1 and any(file.role in (TRANSCRIPT, LOG) for file in files):
            files.sort(key=lambda file: (file.role == TRANSCRIPT, file.role == LOG))
            sessions.append(_session(tree, files, messages, partly_seen))
        else:
            sessions += [_session(tree, [file], messages, partly_seen) for file in files]
    return sessions


def _session(tree: Tree, files: list[Byproduct], messages: dict[str, Message], unreadable: bool) -> Session:
    lead = files[-1]
    places: dict[str, str | None] = {}
    said = []
    for file in reversed(files):
        message = messages.get(file.path)
        if message:
            said.append(message)
        if (folder := tree.project_of(file.path)) and not places.get(folder):
            places[folder] = message.cwd if message else None
    times = [message.at for message in said]
    if lead.path not in messages:
        times.append(units.instant(max(file.mtime_ns for file in files) / 1e9))
    dated_by = BY_MESSAGE if lead.path in messages else BY_MTIME
    entrypoint = said[0].entrypoint if said else None
    return Session(
        lead.session, files, [Place(*place) for place in places.items()], max(times), dated_by, entrypoint, unreadable
    )
