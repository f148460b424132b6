"""An agent's folder as a tree of relative paths in `/` form."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from retain.base import fs
from retain.base.errors import RetainError
from retain.sessions.floor import Floor
from retain.sessions.policy import Policy

DEEPEST = 64  # folders; what is nested deeper is reported, and stays


class Tree:
    """The folder and its projects folder may be links, and are resolved here once. No link below them is followed."""

    def __init__(self, root: Path, policy: Policy) -> None:
        self.agent = policy.client
        self.floor = Floor(self.agent)
        self.root = fs.real(root)
        if os.fsencode(self.root).decode(errors="replace") != str(self.root) and os.name != "nt":
            raise RetainError(f"The path {self.root} is not UTF-8, so no record could name it. Rename the folder.")
        self.prefix = policy.projects_folder + "/"
        self.projects = fs.real(self.root / policy.projects_folder)
        self._project_paths: dict[str, str | None] = {}
        self._root_io = os.path.join(fs.extended(self.root), "")
        self._projects_io = os.path.join(fs.extended(self.projects), "")

    @property
    def roots(self) -> dict[str, Path]:
        return {"": self.root, self.prefix: self.projects}

    def at(self, path: str) -> str:
        """The path to open."""
        if (path + "/").startswith(self.prefix):
            return self._projects_io + path[len(self.prefix) :].replace("/", os.sep)
        return self._root_io + path.replace("/", os.sep)

    def relative(self, path: Path) -> str | None:
        for prefix, root in reversed(self.roots.items()):
            if path.is_relative_to(root):
                return (prefix + "/".join(path.relative_to(root).parts)).rstrip("/")
        return None

    def project_of(self, path: str) -> str | None:
        """The name of the project folder that holds a path."""
        if not path.startswith(self.prefix):
            return None
        return self.agent.project_folder_of(path.removeprefix(self.prefix))

    def lasting_name(self, path: str) -> str:
        """A file's path without its project's folder, which may be renamed, and without what the client changes."""
        project = self.project_of(path)
        return path.replace(f"/{project}/", "//", 1) if project else self.agent.lasting_name(path)

    def recorded_project(self, name: str) -> str | None:
        """The path of the project, if the project folder of this name records it."""
        if name not in self._project_paths:
            self._project_paths[name] = self.agent.project_recorded_in(self.at(self.prefix + name))
        return self._project_paths[name]

    def is_direct(self, folder: str) -> bool:
        """Whether a folder is reached through no link and no other name, such as a Windows short name."""
        path = self.at(folder)
        return os.path.normcase(fs.plain(os.path.realpath(path))) == os.path.normcase(os.path.normpath(fs.plain(path)))

    def walk(self, failed: Callable[[str, OSError], None], top: str = "") -> Iterator[tuple[str, os.stat_result]]:
        """The path and the `lstat` of all that is not a folder."""
        pending = [top]
        while pending:
            folder = pending.pop()
            try:
                if folder.count("/") > DEEPEST:
                    raise OSError(f"it is nested over {DEEPEST} folders deep")
                with os.scandir(self.at(folder)) as scan:
                    entries = list(scan)
            except FileNotFoundError:  # a session ended, or the client swept it
                continue
            except OSError as error:
                failed(folder.rstrip("/"), error)
                continue
            for entry in entries:
                path = folder + entry.name
                try:
                    # On Windows a listing has no link count, and its size and time lag behind an open file's.
                    status = os.lstat(entry.path) if os.name == "nt" else entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    failed(path, error)
                    continue
                is_folder = stat.S_ISDIR(status.st_mode) and not fs.is_link(status)
                is_linked_projects_folder = path + "/" == self.prefix and os.path.isdir(self.projects)
                if is_folder or is_linked_projects_folder:
                    pending.append(path + "/")
                else:
                    yield path, status
