"""The instruction files that a session loads at its start, as measured on version 2.1.358."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from retain.agents.claude import loader, paths, settings
from retain.agents.claude.context import imports, sources
from retain.agents.claude.context.sources import LoadedFiles, Skipped, Source
from retain.errors import RetainError
from retain.system import fs

_OWN = ("CLAUDE.md", ".claude/CLAUDE.md")
_LOCAL = "CLAUDE.local.md"
_SHARED = ("AGENTS.md", ".claude/AGENTS.md")
_OUTSIDE = "outside the folder, and not yet allowed"
_MOST_SUBFOLDERS = 2000


def gather(claude_dir: Path, cwd: Path) -> LoadedFiles:
    chain = _Chain(claude_dir, cwd, shared=False)
    if not any(source.folder and source.kind in ("instructions", "local") for source in chain.found.loaded):
        chain = _Chain(claude_dir, cwd, shared=True)
    return chain.found


class _Chain:
    """One walk from the root down. With `shared`, AGENTS.md stands in for CLAUDE.md."""

    def __init__(self, claude_dir: Path, cwd: Path, *, shared: bool) -> None:
        self.found = LoadedFiles()
        self._cwd = cwd
        self._seen: set[Path] = set()
        self._excluded = _exclusions(claude_dir, cwd)
        self._outside_allowed = imports.outside_allowed(claude_dir, cwd)
        self._add(claude_dir / "CLAUDE.md", "user", None)
        self._rules(claude_dir / "rules", None)
        self.found.skip(claude_dir / _LOCAL, "not read in the Claude folder")
        top, main = sources.checkout(cwd) or cwd, paths.main_root(cwd)
        for folder in (*reversed(cwd.parents), cwd):
            if main in top.parents and folder in top.parents and folder.is_relative_to(main):
                for name in (*_OWN, ".claude/rules", *_SHARED):
                    self.found.skip(folder / name, "in the checkout around this worktree")
            else:
                self._folder(folder, shared)
            self._add(folder / _LOCAL, "local", folder)

    def _folder(self, folder: Path, shared: bool) -> None:
        for name in _OWN:
            self._add(folder / name, "instructions", folder)
        self._rules(folder / ".claude/rules", folder)
        for name in _SHARED:
            if shared:
                self._add(folder / name, "instructions", folder)
            else:
                self.found.skip(folder / name, "a CLAUDE.md takes its place")

    def _rules(self, rules: Path, folder: Path | None) -> None:
        for path in self.found.walk(rules):
            is_linked = not fs.real(path).is_relative_to(rules)
            if path.suffix != ".md":
                self.found.skip(path, "a rule must end in .md")
            elif is_linked and not self._may_reach(path, folder):
                self.found.skip(path, _OUTSIDE)
            else:
                self._add(path, "rule", folder)

    def _may_reach(self, path: Path, folder: Path | None) -> bool:
        return not folder or self._outside_allowed or fs.real(path).is_relative_to(self._cwd)

    def _add(self, path: Path, kind: str, folder: Path | None, importers: tuple[Path, ...] = ()) -> None:
        """`kind` is that of the file at the head of the imports."""
        if not fs.exists(path) or fs.real(path) in self._seen:
            return
        if self._excluded.match_file(path):
            self.found.skip(path, "named in claudeMdExcludes")
            return
        self._seen.add(fs.real(path))
        text = (self.found.read(path) or b"").decode(errors="replace")
        lines = loader.visible(text)
        if not lines:
            self.found.skip(path, "empty")
        elif kind == "rule" and sources.is_scoped(text):
            self.found.skip(path, "waits for a file in its paths")
        else:
            role, importer = ("import", importers[-1]) if importers else (kind, None)
            self.found.loaded.append(Source(path, role, os.path.getsize(path), lines, text, importer, folder))
        for name in imports.named("\n".join(line.text for line in lines)):
            self._import(name, kind, folder, (*importers, path))

    def _import(self, name: str, kind: str, folder: Path | None, importers: tuple[Path, ...]) -> None:
        path = imports.target(name, importers[-1])
        if not fs.exists(path) or fs.is_folder(path):
            # Most such names are people, packages and decorators.
            if path.suffix == ".md":
                self.found.skipped.append(Skipped(path, "imported, but not there"))
        elif len(importers) > imports.MOST_HOPS:
            self.found.skip(path, f"more than {imports.MOST_HOPS} imports deep")
        elif not self._may_reach(path, folder):
            self.found.skip(path, _OUTSIDE)
        elif not imports.is_text(path):
            self.found.skip(path, "not a type that can be imported")
        else:
            self._add(path, kind, folder, importers)


def _exclusions(claude_dir: Path, cwd: Path) -> GitIgnoreSpec:
    """The lists of all settings files add up. A pattern is matched against the absolute path."""
    spec = GitIgnoreSpec.from_lines([])
    for file in settings.existing_files(claude_dir, [cwd]):
        with suppress(RetainError, TypeError, ValueError):
            patterns = settings.read(file).get("claudeMdExcludes")
            if isinstance(patterns, list):
                spec += GitIgnoreSpec.from_lines(p for p in patterns if os.path.isabs(p) or p.startswith("**"))
    return spec


def below(cwd: Path) -> list[Skipped]:
    """Instruction files in the nearest subfolders. The search is bounded, since `cwd` may be a whole disk."""
    found, waiting = [], deque([str(cwd)])
    for _ in range(_MOST_SUBFOLDERS):
        if not waiting:
            break
        folder = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name in ("CLAUDE.md", _LOCAL) and folder != str(cwd):
                    found.append(Skipped(Path(entry.path), "waits for a read in its folder"))
                elif entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name != "node_modules":
                    waiting += [] if fs.is_link_at(entry.path) else [entry.path]
    return found
