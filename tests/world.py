"""A Claude folder to build in a test, and the command line to run on it."""

import io
import json
import os
import stat
import sys
import time
import uuid
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import psutil
import pytest

from retain.agents.claude.paths import slug
from retain.cli.app import run

DAY = 86_400
WINDOWS = sys.platform == "win32"
LONG = os.environ.get("RETAIN_TEST_PROFILE") == "long"
ANYWHERE = ("--allow-same-volume", "--allow-volatile")


def on_this_system(path):
    """The path as this system spells it. retain would keep the newest session of a project on another system."""
    return "C:" + path.replace("/", "\\") if WINDOWS else path


APP = on_this_system("/work/app")
P = f"projects/{slug(APP)}"

posix = pytest.mark.skipif(WINDOWS, reason="needs POSIX links, modes or signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
not_root = pytest.mark.skipif(WINDOWS or os.geteuid() == 0, reason="permissions bind only an ordinary POSIX user")


def environment(home):
    folders = {
        "HOME": "",
        "USERPROFILE": "",
        "APPDATA": "AppData/Roaming",
        "LOCALAPPDATA": "AppData/Local",
        "CLAUDE_CONFIG_DIR": ".claude",
        "XDG_CONFIG_HOME": ".config",
        "XDG_DATA_HOME": ".local/share",
        "XDG_STATE_HOME": ".local/state",
        "XDG_CACHE_HOME": ".cache",
        "XDG_RUNTIME_DIR": "run",
        "RCLONE_CONFIG": ".config/rclone/rclone.conf",
        "CODEX_HOME": ".codex",
        "GEMINI_CLI_HOME": "",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": "managed/gemini/settings.json",
        "RETAIN_CONFIG_DIR": ".config/agent-retain",
        "RETAIN_DATA_DIR": ".local/share/agent-retain",
        "RETAIN_MANAGED_SETTINGS_DIR": "managed",
    }
    return {name: str(home / folder) for name, folder in folders.items()}


def stamp(days):
    return datetime.fromtimestamp(time.time() - days * DAY, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def message(days, text="hello", kind="user", cwd=APP, **more):
    record = {"type": kind, "message": {"role": kind, "content": text}, "timestamp": stamp(days), "cwd": cwd, **more}
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def contents(root):
    """Every regular file's bytes, mode and mtime."""
    found = {}
    for top, _, names in os.walk(root):
        for path in (Path(top, name) for name in names):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                found[path.relative_to(root).as_posix()] = (path.read_bytes(), status.st_mode, status.st_mtime_ns)
    return found


class Claude:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, data="x", days=0):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data if isinstance(data, bytes) else data.encode())
        os.utime(file, (int(time.time() - days * DAY),) * 2)
        return file

    def session(self, days, text="hello", *, cwd=APP, mtime=None, sidecars=True, **more):
        id, folder = str(uuid.uuid4()), f"projects/{slug(cwd)}"
        mtime = days if mtime is None else mtime
        said = message(days, text, cwd=cwd, sessionId=id, **more)
        self.write(f"{folder}/{id}.jsonl", b'{"type":"api-request-route"}\n' + said + b'{"type":"cost-state"}\n', mtime)
        if sidecars:
            self.write(f"{folder}/{id}/tool-results/out.txt", "output " * 50, mtime)
            self.write(f"{folder}/{id}/subagents/agent-a1.jsonl", message(days, "delegated", cwd=cwd), mtime)
            self.write(f"file-history/{id}/0a1b@v1", "before the edit", mtime)
        return id

    def mark_live(self, id, **changes):
        """A marker for this very process."""
        pid = changes.get("pid", os.getpid())
        marker = {"pid": pid, "sessionId": id, "startedAt": psutil.Process().create_time() * 1000 + 1, **changes}
        return self.write(f"sessions/{pid}.json", json.dumps(marker))

    def settings(self, **values):
        return self.write("settings.json", json.dumps(values))

    def contents(self):
        return contents(self.root)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def paths(self):
        return {file["path"] for file in self.json["files"]}

    @property
    def sessions(self):
        return {file["session"] for file in self.json["files"]}


class Keyboard(io.StringIO):
    """A terminal. `before` runs while the question waits."""

    def __init__(self, text, before=lambda: None):
        super().__init__(text)
        self.before = before

    def isatty(self):
        return True

    def readline(self):
        self.before()
        return super().readline()


def retain(*words, code=0, stdin=None):
    """Run a command, and check its exit code unless `code` is None."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", stdin or io.StringIO()):
        result = Result(run([str(word) for word in words]), "", "")
    result.out, result.err = out.getvalue(), err.getvalue()
    assert code in (None, result.code), result
    return result


def configure(text):
    path = Path(os.environ["RETAIN_CONFIG_DIR"], "config.toml")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")
    return path


def apply(*words, code=0):
    """Apply, and return the manifest's path."""
    return Path(retain("apply", "--yes", "--json", *words, code=code).json["manifest"])


def read_json(path):
    return json.loads(path.read_bytes())
