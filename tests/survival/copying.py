"""A folder whose copies are due for every kind of change, and the audit of what a fault leaves of them."""

import os
import random
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

from rig import APPLY, KILLED, stored

from copies import add_line, bytes_of, copied_files, transcript, turn_on, verify, zstd
from world import ANYWHERE, Claude, contents, environment, message, retain

COMMANDS = ("apply", "hook")
# What comes after the fault: another apply, or first the client's sweep of all that is in place.
NEXT = ("apply", "sweep")


class Scene:
    """Since the last copies, one session has grown, one was rewritten, one is new, and one is due to move."""

    def __init__(self, driver, home, command="apply", compress=False):
        self.driver, self.home, self.command = driver, home, command
        self.claude, self.archive = Claude(home / ".claude"), home / "archive"
        retain("init", "--archive", self.archive, *ANYWHERE, *["--compress"] * compress, "--yes")
        turn_on()
        claude = self.claude
        self.grown = claude.session(1, random.Random(0).randbytes(150_000).hex(), sidecars=False)
        self.rewritten, self.moving = claude.session(1, sidecars=False), claude.session(20)
        retain("pin", self.rewritten)
        retain(*APPLY, "--older-than", "30d")
        self.copied_before = bytes_of(claude)
        add_line(claude, self.grown, random.Random(1).randbytes(150_000).hex())
        claude.write(f"file-history/{self.grown}/0a1b@v1")
        claude.write(transcript(self.rewritten), message(0, "anew"))
        claude.session(0, sidecars=False), claude.write("plans/a.md")
        self.sources = bytes_of(claude)
        self._saved = tempfile.TemporaryDirectory()
        shutil.copytree(home, Path(self._saved.name, "home"))
        self.steps = self.run(code=0).steps
        self.reset()

    def reset(self):
        shutil.rmtree(self.home)
        shutil.copytree(Path(self._saved.name, "home"), self.home)

    def changing_steps(self):
        return [number for number, step in enumerate(self.steps, 1) if not step.startswith("read ")]

    def run(self, fault=None, code=None, **options):
        if self.command == "hook":
            outcome = self.driver.run(["hook", "SessionEnd"], fault, call={"session_id": self.grown}, **options)
        else:
            outcome = self.driver.run(APPLY, fault, **options)
        assert code in (None, outcome.code), outcome
        return outcome

    def in_runs(self):
        return {path: data for run in self.archive.glob("runs/*") for path, data in stored(run).items()}

    def check_nothing_lost(self):
        """What holds at every instant. It reads the archive as a person with no retain would."""
        now, in_runs = bytes_of(self.claude), self.in_runs()
        for path, data in self.sources.items():
            assert now.get(path, in_runs.get(path)) == data, f"lost or changed: {path}"
            assert path in now or self.moving in path, f"taken: {path}"
        for path, data in self.copied_before.items():
            held = [*_readable_starts(self.archive, path), in_runs.get(path, b"")]
            assert any(each.startswith(data) for each in held), f"its earlier copy is lost: {path}"

    def check_it_goes_on(self, then):
        assert verify()["ok"], "a copy that was cut short passes for damage"
        if then == "sweep":
            self._check_after_a_sweep()
        else:
            retain(*APPLY)
            staying = {path: data for path, data in self.sources.items() if self.moving not in path}
            expected = {path: [data] for path, data in staying.items()}
            expected[transcript(self.rewritten)].insert(0, self.copied_before[transcript(self.rewritten)])
            assert copied_files(self.archive) == expected, "the copies are not up to date, or are stored twice"
            assert retain("status", "--json").json["vanished"] == [], "a move passes for a loss"
        assert verify()["ok"]
        assert not list(self.home.rglob(".retain-*")), "a temporary file stays"
        assert not [path for path in self.archive.glob("copies/*/*/record.json") if b'"coming"' in path.read_bytes()]

    def _check_after_a_sweep(self):
        shutil.rmtree(self.claude.root), self.claude.root.mkdir()
        for id in (self.grown, self.rewritten, self.moving):
            retain("archive", "restore", id, "--yes", "--to", self.home / "back")
        back = {path: data for path, (data, *_) in contents(self.home / "back").items()}
        for path, data in self.copied_before.items():
            assert back.get(path) in (data, self.sources[path]), f"does not come back: {path}"
        retain(*APPLY)
        copied_files(self.archive)  # each compressed file is whole again


def _readable_starts(archive, path):
    """Of each version of a file, all that `cat` or `zstd -dc` prints before it meets a torn end."""
    for version in archive.glob("copies/*/*/[0-9]*"):
        if (version / path).exists():
            yield (version / path).read_bytes()
        elif (version / f"{path}.zst").exists():
            data = b""
            with suppress(EOFError, zstd.ZstdError), zstd.open(version / f"{path}.zst") as file:
                while chunk := file.read1():
                    data += chunk
            yield data


@contextmanager
def fresh(driver, command, compress):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve() / "home"
        home.mkdir()
        with mock.patch.dict(os.environ, environment(home)):
            yield Scene(driver, home, command, compress)


def kill(scene, step, then="apply", sabotage=""):
    """SIGKILL before one call, and then the audit. Returns the call."""
    scene.reset()
    outcome = scene.run("SIGKILL", at=step, sabotage=sabotage, code=KILLED)
    scene.check_nothing_lost()
    scene.check_it_goes_on(then)
    return outcome.steps[-1]


def fail(scene, step, fault, then="apply", lasting=False):
    """An error, a wrong byte or Ctrl-C at one call. A `lasting` error strikes each later call too."""
    scene.reset()
    outcome = scene.run(fault, at=step, lasting=lasting)
    assert scene.command != "hook" or outcome.code == 0
    scene.check_nothing_lost()
    scene.check_it_goes_on(then)
    return outcome.steps[step - 1]
