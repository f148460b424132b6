"""From a name as it was written to the note that it means. Only whole names match."""

import fnmatch
import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Container
from functools import cached_property

from retain.memory.notes.store import RETIRED, Store

_OUTSIDE = re.compile(r"[A-Za-z][\w+.-]*:|/|~|\.\./")


def fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def loose(name: str) -> str:
    """A name as wikilinks and bare stems spell it."""
    return fold(name).removesuffix(".md").replace("_", "-").replace(" ", "-")


class Names:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._all = {*store.files, *store.unread}
        self._folded = {fold(name): name for name in sorted(self._all, reverse=True)}
        self._loose: dict[str, str] = {}
        # A bare name means a note at the top before one in a subfolder, and that before a retired one.
        for name in sorted(self._all, key=lambda name: (name.startswith(RETIRED), name.count("/"), name)):
            if name.lower().endswith(".md"):
                self._loose.setdefault(loose(name), name)
                self._loose.setdefault(loose(posixpath.basename(name)), name)
        self._folders = {posixpath.dirname(name) for name in self._folded}

    def inside(self, target: str, folder: str = "") -> str | None:
        """A target as a path in the store, or None if it leads out. `folder` is that of the file which holds it."""
        target = target.replace("\\", "/")
        own = f"/{self._store.path.name}/"
        if _OUTSIDE.match(target) and "://" not in target.removeprefix("file://") and own in target:
            above, _, name = target.rpartition(own)
            parent = above.rpartition("/")[2]
            if parent == self._store.path.parent.name or (parent == ".." and not folder):
                return name
        path = posixpath.normpath(posixpath.join(folder, target))
        if fold(path) not in self._folded:
            path = path.removeprefix(own[1:]).removeprefix("memory/")
        known_folder = fold(posixpath.dirname(path)) in self._folders or "/" not in path
        return path if known_folder and not _OUTSIDE.match(path) else None

    def file(self, path: str) -> str | None:
        return path if path in self._all else self._folded.get(fold(path)) or self._folded.get(fold(RETIRED + path))

    def stem(self, name: str) -> str | None:
        return self.file(f"{name}.md") or self._loose.get(loose(name))

    def wiki(self, name: str) -> str | None:
        return self.stem(name) or self._aliases.get(loose(name))

    def matching(self, pattern: str) -> list[str]:
        matches = re.compile(fnmatch.translate(fold(pattern).removesuffix(".md") + ".md")).match
        return [name for name in self._store.notes if matches(fold(name))]

    def likely(self, half: str, among: Container[str] = ()) -> list[str]:
        """The notes that a name which is cut short, or lacks its start, may mean: those `among`, if any."""
        key = loose(posixpath.basename(half)).strip("-.…")
        if exact := self._loose.get(key):
            return [exact]
        found: list[str] = []
        for position in range(bisect_left(self._tails, (key, "")), len(self._tails)) if len(key) > 2 else ():
            tail, name = self._tails[position]
            if not tail.startswith(key) or len(found) > 50:
                break
            found.append(name)
        return sorted({name for name in found if name in among} or set(found))

    @cached_property
    def _tails(self) -> list[tuple[str, str]]:
        """Each name from each of its words on."""
        keys = ((loose(posixpath.basename(name)), name) for name in self._store.notes)
        return sorted((key[word.start() :], name) for key, name in keys for word in re.finditer(r"[^-]+", key))

    @cached_property
    def _aliases(self) -> dict[str, str]:
        notes = [*self._store.retired.values(), *self._store.notes.values()]
        return {loose(note.fields["name"]): note.name for note in notes if note.fields.get("name")}
