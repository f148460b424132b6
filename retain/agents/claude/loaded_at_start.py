"""The instruction files that a session loads at its start, as measured on version 2.1.358."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from retain.agents.claude import imports, layers, loader, paths, sources
from retain.agents.claude.sources import LoadedFiles, Skipped, Source
from retain.base import fs

_OWN = ("CLAUDE.md", ".claude/CLAUDE.md")
_LOCAL = "CLAUDE.local.md"
_SHARED = ("AGENTS.md", ".claude/AGENTS.md")
_OUTSIDE = "outside the folder, and not yet allowed"
_MOST_SUBFOLDERS = 2000  # `below` looks into no more, since it may be asked about a whole disk.


def gather(claude_dir: Path, cwd: Path) -> LoadedFiles:
    chain = _Chain(claude_dir, cwd, shared=False)
    project_has_its_own = any(source.kind in ("instructions", "local") for source in chain.found.loaded)
    if not project_has_its_own:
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
            # A worktree may lie inside its main checkout, as `app/.claude/worktrees/fix` does.
            is_around_the_worktree = folder in top.parents and folder.is_relative_to(main)
            if is_around_the_worktree:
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
        """The user's own files may draw on any file. A project's need the user's consent for one outside it."""
        is_users_own = folder is None
        return is_users_own or self._outside_allowed or fs.real(path).is_relative_to(self._cwd)

    def _add(self, path: Path, kind: str, folder: Path | None, importers: tuple[Path, ...] = ()) -> None:
        """Adds a file and all that it imports. For an imported file, `kind` is that of the first importer."""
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
            importer = importers[-1] if importers else None
            role = "import" if importer else kind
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
    for layer in layers.of_session(claude_dir, cwd):
        with suppress(TypeError, ValueError):
            patterns = layer.values.get("claudeMdExcludes")
            if isinstance(patterns, list):
                spec += GitIgnoreSpec.from_lines(filter(_can_match_an_absolute_path, patterns))
    return spec


def _can_match_an_absolute_path(pattern: str) -> bool:
    return os.path.isabs(pattern) or pattern.startswith("**")


def below(cwd: Path) -> list[Skipped]:
    """Instruction files in the nearest subfolders."""
    found, waiting = [], deque([str(cwd)])
    for _ in range(_MOST_SUBFOLDERS):
        if not waiting:
            break
        folder = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name in ("CLAUDE.md", _LOCAL) and folder != str(cwd):
                    found.append(Skipped(Path(entry.path), "waits for a read in its folder"))
                elif _is_worth_a_look(entry):
                    waiting.append(entry.path)
    return found


def _is_worth_a_look(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name == "node_modules":
        return False
    return entry.is_dir(follow_symlinks=False) and not fs.is_link_at(entry.path)
