"""Timing whole commands beside their peers, interleaved, in a home of their own."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from demo import FOLDERS

RETAIN = shlex.quote(str(Path(sys.executable).with_name("retain")))
YARDSTICK = f"{shlex.quote(sys.executable)} -c 'import typer'"


class Bench:
    """Commands are shell lines, in which $DISK and $RAM are scratch folders on two volumes."""

    def __init__(self, disk: Path, ram: Path, rounds: int) -> None:
        self.disk, self.ram, self.rounds = disk, ram, rounds
        home = disk / "home"
        self.variables = {name: str(home / path) for name, path in FOLDERS.items()}
        self.variables |= {"DISK": str(disk), "RAM": str(ram), "PATH": os.environ["PATH"], "RESTIC_PASSWORD": "bench"}
        (home / ".claude").mkdir(parents=True)

    def run(self, line: str) -> float:
        start = time.perf_counter()
        subprocess.run(line, shell=True, check=True, env=self.variables, cwd=self.disk, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def output(self, line: str) -> str:
        return subprocess.check_output(line, shell=True, env=self.variables, cwd=self.disk, text=True)

    def peak_mib(self, line: str) -> float:
        """A child starts with its parent's peak, so a small Python stands between."""
        probe = (
            "import os,sys; _,s,u=os.wait4(os.spawnlp(os.P_NOWAIT,'sh','sh','-c',sys.argv[1]),0); print(u.ru_maxrss,s)"
        )
        peak, status = self.output(shlex.join([sys.executable, "-Sc", probe, f"{line} >/dev/null"])).split()
        if int(status):
            raise RuntimeError(f"Failed: {line}")
        return int(peak) / 1024

    def race(
        self, lines: dict[str, str], before: Callable[[str], object] = lambda name: None, rounds: int = 0
    ) -> dict[str, list[float]]:
        times: dict[str, list[float]] = {name: [] for name in lines}
        for number in range(rounds or self.rounds):
            for name in reversed(lines) if number % 2 else lines:
                before(name)
                times[name].append(self.run(lines[name]))
        return times


def row(work: str, target: str, measured: str, holds: bool) -> None:
    print(f"| {work} | {target} | {measured} | {'yes' if holds else '**no**'} |", flush=True)


def compare(work: str, times: dict[str, list[float]], ours: str, peer: str, most: float) -> None:
    ratio = statistics.median(a / b for a, b in zip(times[ours], times[peer], strict=True))
    seconds = f"{statistics.median(times[ours]):.3g} s against {statistics.median(times[peer]):.3g} s"
    row(work, f"{most:g} x {peer}", f"{ratio:.2f} x ({seconds})", ratio <= most)
