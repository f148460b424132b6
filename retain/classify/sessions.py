"""Byproducts gathered into sessions, and dated."""

import os
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import NamedTuple

from retain.agents.claude import paths, transcripts
from retain.agents.claude.transcripts import Message
from retain.classify.policy import LOG, TRANSCRIPT, Policy
from retain.classify.scan import Byproduct, Scan
from retain.classify.tree import Tree
from retain.system import units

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
    """Each transcript's last message, with the folder in which its session began."""
    messages = {}
    project_path = cache(paths.project_path)
    for file in scan.byproducts:
        if file.role not in (TRANSCRIPT, LOG):
            continue
        folder = tree.project_of(file.path) or ""
        try:
            message = transcripts.last_message(tree.at(file.path), policy.message_types)
            if not message:
                continue
            cwd = message.cwd and project_path(message.cwd, folder)
            has_left = cwd is not None and paths.slug(cwd) != folder
            if file.role == TRANSCRIPT and (has_left or policy.keep_desktop_sessions):
                first = transcripts.first_message(tree.at(file.path), policy.message_types) or message
                cwd = project_path(first.cwd, folder) if has_left and first.cwd else cwd
                message = message._replace(entrypoint=first.entrypoint or message.entrypoint)
            messages[file.path] = message._replace(cwd=cwd)
        except OSError as error:
            scan.failed(file.path, error)
    return messages


def gather(tree: Tree, scan: Scan, messages: dict[str, Message], projects: list[str]) -> list[Session]:
    groups: dict[str, list[Byproduct]] = defaultdict(list)
    for file in sorted(scan.byproducts):
        if not file.session and (message := messages.get(file.path)) and message.session:
            file = file._replace(session=message.session.lower())
        groups[file.session or file.path].append(file)
    unreadable = "\0".join(scan.unreadable).lower()
    out_of_sight = _out_of_sight(tree, scan)
    known = {paths.slug(path): path for path in projects}
    sessions = []
    for key, files in groups.items():
        files.sort(key=lambda file: (file.role == TRANSCRIPT, file.role == LOG))
        lacks_transcript = files[-1].role != TRANSCRIPT and files[-1].session is not None
        partly_seen = key.lower() in unreadable or (lacks_transcript and out_of_sight(key))
        whole = [files] if files[-1].role in (TRANSCRIPT, LOG) else [[file] for file in files]
        sessions += [_session(tree, part, messages, known, partly_seen) for part in whole]
    return sessions


def _out_of_sight(tree: Tree, scan: Scan) -> Callable[[str], bool]:
    """Whether a session may have a transcript that is no byproduct: behind a link, unreadable, or kept by a rule."""
    if any(f"{path}/".startswith(tree.prefix) and path.count("/") <= 1 for path in scan.unreadable):
        return lambda id: True
    names = {file.path.rpartition("/")[2].lower() for file in scan.others}
    links = [file.path for file in scan.others if file.rule == "link" and file.path.count("/") == 1]
    return lambda id: f"{id}.jsonl" in names or any(os.path.exists(tree.at(f"{link}/{id}.jsonl")) for link in links)


def _session(
    tree: Tree, files: list[Byproduct], messages: dict[str, Message], known: dict[str, str], unreadable: bool
) -> Session:
    lead = files[-1]
    places: dict[str, str | None] = {}
    said = []
    for file in reversed(files):
        message = messages.get(file.path)
        if message:
            said.append(message)
        if (folder := tree.project_of(file.path)) and not places.get(folder):
            places[folder] = message.cwd if message else None
    for folder, cwd in places.items():
        if folder in known and (not cwd or paths.slug(cwd) != folder):
            places[folder] = known[folder]
    times = [message.at for message in said]
    if lead.path not in messages:
        times.append(units.instant(max(file.mtime_ns for file in files) / 1e9))
    dated_by = BY_MESSAGE if lead.path in messages else BY_MTIME
    entrypoint = said[0].entrypoint if said else None
    return Session(
        lead.session, files, [Place(*place) for place in places.items()], max(times), dated_by, entrypoint, unreadable
    )
