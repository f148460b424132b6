"""The benchmarks of the replica. The remote is `crypt` over a folder, so no network is in the figures."""

import shutil
import statistics
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import sample
from stopwatch import RETAIN, Bench, compare, row

from retain.archive import names
from retain.archive.runs import Run

_RUNS = 400
_PUSH = f"{RETAIN} archive push"


def _start(bench: Bench, megabytes: int, sessions: int) -> None:
    sample.build(bench.claude_dir, megabytes=megabytes, sessions=sessions, notes=50)
    Path(bench.variables["RCLONE_CONFIG"]).parent.mkdir(parents=True, exist_ok=True)
    bench.run('rclone config create vault crypt remote="$DISK/cloud" password=bench 2>&1')
    bench.run(f"{RETAIN} init --archive $DISK/to --allow-same-volume --compress --replica vault: --yes")
    bench.run(f"{RETAIN} apply --older-than 1h --yes")


def first_push(bench: Bench) -> None:
    _start(bench, megabytes=1000, sessions=540)
    lines = {"retain": _PUSH, "rclone": "rclone copy to vault: && rclone check --download to vault: 2>&1"}
    times = bench.race(lines, lambda name: bench.run('rm -rf "$DISK/cloud" "$RETAIN_DATA_DIR/replica.json"'))
    compare("A first push of 1,000 MiB of transcripts, compressed", times, "retain", "rclone", 1.3)


def idle_push(bench: Bench) -> None:
    _start(bench, megabytes=1, sessions=6)
    (first,) = (bench.disk / "to/runs").iterdir()
    for days in range(1, _RUNS):
        run = Run.open(shutil.copytree(first, first.with_name(_run_id(days))) / "manifest.json")
        run.save(msgspec.structs.replace(run.manifest, run=run.folder.name))
    bench.run(_PUSH)
    seconds = statistics.median(bench.race({"retain": _PUSH})["retain"])
    files = sum(path.is_file() for path in (bench.disk / "to").rglob("*"))
    row(f"A push with nothing new, {_RUNS} runs in {files:,} files", "2 s", f"{seconds:.2f} s", seconds <= 2)


def _run_id(days_ago: int) -> str:
    return names.run_id(datetime.now(UTC) - timedelta(days=days_ago))


CASES = [first_push, idle_push]
