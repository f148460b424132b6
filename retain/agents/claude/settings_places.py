"""Where the client looks for its settings. Each list is in rising order of precedence, and its files need not exist.

The hook after each write loads this module, so it imports nothing but `os` and `sys`.
"""

import os
import sys

MANAGED_VARIABLE = "RETAIN_MANAGED_SETTINGS_DIR"
REMOTE = "remote-settings.json"
_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:\\Program Files\\ClaudeCode"}
_MANAGED_FOLDER_ELSEWHERE = "/etc/claude-code"
_LONGEST_GIT_FILE = 65_536  # bytes; such a file holds one path


def of_session(claude_dir: str, project: str) -> list[str]:
    """All that a session reads if it begins in `project`."""
    return [of_user(claude_dir), *of_project(project), *managed(), remote(claude_dir)]


def of_user(claude_dir: str) -> str:
    return os.path.join(claude_dir, "settings.json")


def local_in(folder: str) -> str:
    return os.path.join(folder, ".claude", "settings.local.json")


def of_project(project: str) -> list[str]:
    """The shared file counts only where the session begins. A local one at the git root counts too, and wins."""
    files = [os.path.join(project, ".claude", "settings.json"), local_in(project)]
    # A transcript from another system may give a path such as `C:\work`, which is relative here.
    if os.path.isabs(project):
        root = main_root(project)
        if root != project and _may_hold_local_settings(root):
            files.append(local_in(root))
    return files


def managed() -> list[str]:
    """An administrator's main file, and then its drop-ins by name, such as `managed-settings.d/10-hooks.json`."""
    folder = os.environ.get(MANAGED_VARIABLE) or _MANAGED_FOLDERS.get(sys.platform, _MANAGED_FOLDER_ELSEWHERE)
    drop_ins = os.path.join(folder, "managed-settings.d")
    try:
        names = sorted(os.listdir(drop_ins))
    except OSError:
        names = []
    read = [name for name in names if name.endswith(".json") and not name.startswith(".")]
    return [os.path.join(folder, "managed-settings.json"), *(os.path.join(drop_ins, name) for name in read)]


def remote(claude_dir: str) -> str:
    """Where the client keeps the managed settings that an organisation's server has sent."""
    return os.path.join(claude_dir, REMOTE)


def main_root(start: str) -> str:
    """The main checkout of the git repository around `start`, from a linked worktree too. Outside one, `start`."""
    folder = start
    while True:
        dot_git = os.path.join(folder, ".git")
        if os.path.isdir(dot_git):
            return folder
        if os.path.isfile(dot_git):
            return _main_root_of_worktree(folder)
        parent = os.path.dirname(folder)
        if parent == folder:
            return start
        folder = parent


def _main_root_of_worktree(worktree: str) -> str:
    try:
        private = os.path.join(worktree, _git_file(worktree, ".git").removeprefix("gitdir:").strip())
        common = os.path.realpath(os.path.join(private, _git_file(private, "commondir").strip()))
        # One that was moved with `mv` is still known by its old place, and the client then takes it for a project.
        if os.path.exists(os.path.join(private, "gitdir")) and worktree_of(private) != os.path.realpath(worktree):
            return worktree
    except (OSError, ValueError):  # a submodule has no common folder
        return worktree
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common


def worktree_of(private: str) -> str:
    """Where git believes a worktree to be, by its folder in `.git/worktrees`. Raises OSError and ValueError."""
    return os.path.dirname(os.path.realpath(os.path.join(private, _git_file(private, "gitdir").strip())))


def _git_file(folder: str, name: str) -> str:
    path = os.path.join(folder, name)
    if not os.path.isfile(path):  # opening a FIFO would wait for ever
        raise FileNotFoundError(path)
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_LONGEST_GIT_FILE))


def _may_hold_local_settings(root: str) -> bool:
    """The client passes over the root on Windows, and where it is the home folder or another user's."""
    if sys.platform == "win32" or os.path.realpath(root) == os.path.realpath(os.path.expanduser("~")):
        return False
    entries = (root, os.path.join(root, ".git"), os.path.join(root, ".claude"))
    return all(os.stat(entry).st_uid == os.getuid() for entry in entries if os.path.exists(entry))
