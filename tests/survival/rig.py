"""A Claude folder under trial, the driver that runs commands on it, and the audit of what they leave."""

import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from world import ANYWHERE, Claude, P, Result, contents, environment, read_json, retain

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

APPLY, UNDO = ("apply", "--yes", "--json"), ("undo", "--no-touch", "--yes", "--json")
COPY = "archive/runs/*/files/*.tmp"
PASTE = "paste-cache/0a1b2c3d4e5f6071.txt"
KILLED = -9


@dataclass
class Outcome(Result):
    steps: list[str]  # each is a call and a path below the home


class Driver:
    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("driver.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | environment(Path(self.scratch.name)),
        )

    def close(self):
        self.process.communicate()
        self.scratch.cleanup()

    def run(
        self,
        words,
        fault=None,
        *,
        on="*",
        at=1,
        workers=1,
        batch=5,
        syncfs=False,
        sabotage="",
        lasting=False,
        exchange=True,
        folder="",
        call=None,
        now=None,
    ):
        """Run a command in the current home, with `fault` before the `at`th step that matches `on`.

        A fault is the name of a signal or an errno, "corrupt" for a write, or a function to call while the command
        waits. A `lasting` one strikes at each later step too. `sabotage` is code that the command runs first. Without
        `exchange`, the volume cannot swap two names. `call` is what the client would send to a hook. With
        `now`, the clock stands still at that time.
        """
        request = {
            "words": [str(word) for word in words],
            "environment": dict(os.environ),
            "home": os.environ["HOME"],
            "scratch": self.scratch.name,
            "fault": "pause" if callable(fault) else fault,
            "on": on,
            "at": at,
            "workers": workers,
            "batch": batch,
            "syncfs": syncfs,
            "sabotage": sabotage,
            "lasting": lasting,
            "exchange": exchange,
            "folder": str(folder),
            "call": call,
            "now": now and now.isoformat(),
        }
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        errors = []
        while (reply := self.process.stdout.readline()) == b"paused\n":
            try:
                fault()
            except Exception as error:  # the command must end first, or it would answer the next request
                errors.append(error)
            self.process.stdin.write(b".")
        if errors:
            raise errors[0]
        out, err, steps = (Path(self.scratch.name, name).read_text() for name in ("out", "err", "steps"))
        assert "Traceback" not in err, err
        return Outcome(int(reply), out, err, steps.splitlines())


class Scene:
    """Old sessions, a large one among them, beside a recent one, a loose byproduct and knowledge."""

    def __init__(self, home, *, compress=False, sessions=2, archive=None):
        self.home, self.archive, self.claude = home, archive or home / "archive", Claude(home / ".claude")
        retain("init", "--archive", self.archive, *ANYWHERE, *["--compress"] * compress, "--yes")
        large = random.Random(0).randbytes(150_000).hex()  # over one chunk
        self.old = [self.claude.session(30 + n, "hello" if n else large) for n in range(sessions)]
        self.claude.write(PASTE, "pasted", 40)
        self.movable = set(self.claude.contents())
        self.claude.session(1, sidecars=False)
        for path in (f"{P}/memory/MEMORY.md", f"{P}/memory/note.md", "CLAUDE.md", f"{P}/unknown.txt"):
            self.claude.write(path, f"- {path}", 400)
        self.before = self.claude.contents()

    def transcript(self, number=0):
        return f"{P}/{self.old[number]}.jsonl"

    def append(self, path, data):
        with open(self.claude / path, "ab") as file:
            file.write(data)
            file.flush()
            status = os.fstat(file.fileno())
        self.before[path] = (self.before[path][0] + data, status.st_mode, status.st_mtime_ns)

    def runs(self):
        return sorted(self.archive.glob("runs/*"))

    def in_place(self):
        """The old sessions that have a file in the Claude folder."""
        paths = self.claude.contents()
        return [id for id in self.old if any(id in path for path in paths)]

    def check_nothing_lost(self):
        """What holds at every instant. It reads the archive as a person with no retain would."""
        now, copies = self.claude.contents(), [stored(run) for run in self.runs()]
        for path, original in self.before.items():
            if path in now or path not in self.movable:
                assert now.get(path) == original, f"changed: {path}"
            else:
                assert any(files.get(path) == original[0] for files in copies), f"lost: {path}"

    def check(self, *, restored=(), undo_was_killed=False):
        """What holds once a command has ended. The runs in `restored` may have their moved files back."""
        self.check_nothing_lost()
        now, moved = self.claude.contents(), set()
        assert not list(self.home.rglob(".retain-*")), "a temporary file stays"
        assert set(now) <= set(self.before), "a stray file"
        for run in self.runs():
            manifest = read_json(run / "manifest.json")
            assert manifest["state"] != "running", "a run is left open"
            hashes = {path: hashlib.sha256(data).hexdigest() for path, data in stored(run).items()}
            assert hashes == {file["path"]: file["sha256"] for file in manifest["files"]}, "unlisted or wrong"
            own = {file["path"] for file in manifest["files"] if file["outcome"] == "moved"}
            assert run in restored or not own & set(now), "listed as moved, yet in place"
            assert run in restored or not own & moved, "moved twice"
            moved |= own
        assert set(self.before) - set(now) <= moved, "gone, yet not listed as moved"
        for number, id in enumerate(self.old):
            there = [path in now for path in self.before if id in path]
            awaits_undo = undo_was_killed and self.transcript(number) not in now
            assert all(there) or not any(there) or awaits_undo, f"torn: {id}"

    def check_all_comes_back(self):
        for run in reversed(self.runs()):
            retain("undo", run.name, "--no-touch", "--yes")
        assert self.claude.contents() == self.before, "not all came back"
        self.check(restored=self.runs())


def stored(run):
    """The original bytes of each named copy."""
    files = {path: data for path, (data, *_) in contents(run / "files").items() if ".retain-" not in path}
    return {
        path.removesuffix(".zst"): zstd.decompress(data) if path.endswith(".zst") else data
        for path, data in files.items()
    }


@contextmanager
def fresh(**options):
    """A scene in a home of its own."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        with mock.patch.dict(os.environ, environment(home)):
            yield Scene(home, **options)
