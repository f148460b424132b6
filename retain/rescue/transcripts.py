"""What the transcripts in the Claude folder, in runs and in copies show of each store's files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from retain.agents.claude import instruction_files, sightings
from retain.agents.claude.sightings import Sighting
from retain.archive import contents, lookup
from retain.archive.copies.stored import Copy
from retain.archive.holders import Stored
from retain.archive.runs import Archive
from retain.base import fs, names
from retain.base.errors import RetainError, cause
from retain.memory.notes.store import INDEX, LARGEST_FILE, is_note
from retain.search import sources
from retain.search.sources import SPILL, File
from retain.sessions import forgotten
from retain.sessions.agent_folder import AgentFolder

# A project's store, under any user's Claude folder. Its folder is a slug: `-work-app`, or `C--work-app` on Windows.
_PROJECT_STORE = re.compile(r"(?<![^/])([^/]++)/projects/([\w-]+)/memory/(.+)", re.DOTALL)
_SLUG = re.compile("-|[A-Za-z]--")

ByName = dict[str, list[Sighting]]


class Transcripts:
    def __init__(self, folder: AgentFolder, archive: Path | None) -> None:
        self._folder = folder
        known = [Archive(fs.real(archive)).require()] if archive else list(map(Archive, lookup.known_roots(folder)))
        there = [each for each in known if each.exists]
        self._held = contents.of_archives(there, [each for each in known if each not in there])
        self.problems = self._held.problems + self._held.about_away
        self._backups = {
            entry.path: Stored(holder, entry)
            for holder in self._held.holders
            for entry in holder.entries
            if entry.path.startswith("file-history/") and entry.size <= LARGEST_FILE
        }
        left_out = forgotten.sessions(each.root for each in there)
        # A copy that is up to date has nothing that its source lacks.
        files = {(file.name, file.size, file.mtime_ns): file for file in reversed(list(self._files()))}
        self.files = [file for file in files.values() if file.role != SPILL and file.session not in left_out]
        self._left_out = left_out

    def sightings(self, wanted: Path, advance: Callable[[int], object]) -> dict[Path, ByName]:
        """By store: all that is seen of the wanted one, and of the other projects' stores."""
        found: dict[Path, ByName] = defaultdict(lambda: defaultdict(list))
        place_of, texts = _Places(self._folder.root, wanted), dict[str, str]()
        for file in self.files:
            try:
                for seen in sightings.in_transcript(file.read(0), file.session, {"memory", wanted.name}):
                    if seen.session not in self._left_out and (place := place_of(seen.path)):
                        # Each session loads the index, and one copy of each text is enough.
                        found[place[0]][place[1]].append(seen._replace(text=texts.setdefault(seen.text, seen.text)))
            except OSError as error:
                self.problems.append(f"Cannot read all of {file.path}: {cause(error)}.")
            advance(file.size)
        return found

    def backup(self, path: str) -> bytes | None:
        if ".." not in path.split("/"):
            with suppress(OSError, ValueError), fs.open_regular(self._folder.root / path, follow=False) as file:
                data = file.read(LARGEST_FILE + 1)
                return data if len(data) <= LARGEST_FILE else None
        with suppress(OSError, KeyError):
            return b"".join(self._backups[path].read())
        return None

    def _files(self) -> Iterator[File]:
        folder = self._folder
        yield from sources.in_folder(folder.tree, folder.policy, self.problems.append).files(set())[0]
        for holder in self._held.holders:
            try:
                if holder.policy.client.name == folder.agent.name:
                    yield from sources.held_by(holder, holder.versions if isinstance(holder, Copy) else ())
            except (OSError, RetainError) as error:
                self.problems.append(f"{holder.label} is left out. {cause(error)}")


class _Places:
    """A path in a transcript is data. It gives a store of this user's, and a name inside that, or nothing."""

    def __init__(self, claude_dir: Path, wanted: Path) -> None:
        self._claude_dir, self._wanted = claude_dir, wanted
        self._own_prefixes = {f"{place.as_posix()}/".casefold() for place in (wanted, fs.real(wanted))}

    def __call__(self, path: str) -> tuple[Path, str] | None:
        store, name = self._split(path)
        if not store or any(part in ("", ".", "..") or names.is_forbidden_on_windows(part) for part in name.split("/")):
            return None
        if store == self._claude_dir:
            return (store, name) if instruction_files.is_one(name) else None
        if name.lower() == INDEX.lower():
            return store, INDEX
        return (store, name) if is_note(name) else None

    def _split(self, path: str) -> tuple[Path | None, str]:
        for prefix in self._own_prefixes:
            if path[: len(prefix)].casefold() == prefix:
                return self._wanted, path[len(prefix) :]
        match = _PROJECT_STORE.search(path)
        # A project's own files may have such a path too, as among its tests.
        if match and ("claude" in match[1].lower() or match[1] == self._claude_dir.name):
            store = self._claude_dir / "projects" / match[2] / "memory"
            if names.fold_case(str(store)) == names.fold_case(str(self._wanted)):
                return self._wanted, match[3]
            return store if _SLUG.match(match[2]) else None, match[3]
        return None, ""
