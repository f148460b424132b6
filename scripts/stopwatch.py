"""Timing whole commands beside their peers, interleaved, in a home of their own."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from demo import FOLDERS

RETAIN = '"$RETAIN"'
YARDSTICK = f"{shlex.quote(sys.executable)} -c 'import typer'"
_TIMED_OUT = 124  # the exit code of `timeout`
# A child starts with its parent's peak of memory, so this small program stands between us and the command.
_PROBE = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    cpu_seconds: float  # user and system
    peak_mib: float
    output: str


class Bench:
    """Commands are shell lines. In them $RETAIN is the program, and $DISK and $RAM are folders on two volumes."""

    def __init__(self, program: Path, disk: Path, ram: Path, rounds: int) -> None:
        self.program, self.disk, self.ram, self.rounds = program, disk, ram, rounds
        home = disk / "home"
        self.variables = {name: str(home / path) for name, path in FOLDERS.items()}
        self.variables |= {"DISK": str(disk), "RAM": str(ram), "PATH": os.environ["PATH"], "RESTIC_PASSWORD": "bench"}
        self.variables["RETAIN"] = str(program)
        self.claude_dir = home / ".claude"
        self.claude_dir.mkdir(parents=True)

    def inner(self) -> AbstractContextManager["Bench"]:
        """A bench inside this one, for a case that begins more than once."""
        return temporary_bench(self.program, self.disk, self.ram, self.rounds)

    def run(self, line: str) -> float:
        start = time.perf_counter()
        subprocess.run(line, shell=True, check=True, env=self.variables, cwd=self.disk, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def output(self, line: str) -> str:
        return subprocess.check_output(line, shell=True, env=self.variables, cwd=self.disk, text=True)

    def cost(self, line: str, limit_seconds: int) -> Cost:
        """Run a command once. Raises TimeoutError if it had to be stopped."""
        output_file = self.disk / "output"
        command = ["timeout", str(limit_seconds), "sh", "-c", f"{line} > {shlex.quote(str(output_file))}"]
        exit_code, cpu_seconds, peak_kib = self.output(shlex.join([sys.executable, "-Sc", _PROBE, *command])).split()
        if int(exit_code) == _TIMED_OUT:
            raise TimeoutError(f"stopped after {limit_seconds} s")
        if int(exit_code):
            raise RuntimeError(f"Failed: {line}")
        return Cost(float(cpu_seconds), int(peak_kib) / 1024, output_file.read_text())

    def peak_mib(self, line: str) -> float:
        return self.cost(line, limit_seconds=3600).peak_mib

    def hook(self, event: str, project: Path, **fields: object) -> str:
        """The line that calls an installed hook as the client does."""
        settings = json.loads((self.claude_dir / "settings.json").read_text())
        command = settings["hooks"][event][0]["hooks"][0]["command"]
        call = {"session_id": "bench", "cwd": str(project), **fields}
        return f"printf %s {shlex.quote(json.dumps(call))} | {command}"

    def race(
        self, lines: dict[str, str], before: Callable[[str], object] = lambda name: None, rounds: int = 0
    ) -> dict[str, list[float]]:
        times: dict[str, list[float]] = {name: [] for name in lines}
        for number in range(rounds or self.rounds):
            for name in reversed(lines) if number % 2 else lines:
                before(name)
                times[name].append(self.run(lines[name]))
        return times


@contextmanager
def temporary_bench(program: Path, on_disk: Path, in_ram: Path, rounds: int) -> Iterator[Bench]:
    """A bench with new folders and a new home, so that nothing sees what other work has left."""
    with tempfile.TemporaryDirectory(dir=on_disk) as disk, tempfile.TemporaryDirectory(dir=in_ram) as ram:
        yield Bench(program, Path(disk).resolve(), Path(ram), rounds)


def row(work: str, target: str, measured: str, holds: bool) -> None:
    print(f"| {work} | {target} | {measured} | {'yes' if holds else '**no**'} |", flush=True)


def compare(work: str, times: dict[str, list[float]], ours: str, peer: str, most: float) -> None:
    ratio = statistics.median(a / b for a, b in zip(times[ours], times[peer], strict=True))
    seconds = f"{statistics.median(times[ours]):.3g} s against {statistics.median(times[peer]):.3g} s"
    row(work, f"{most:g} x {peer}", f"{ratio:.2f} x ({seconds})", ratio <= most)
