"""The benchmarks of copies."""

import json
import shutil
import uuid
from datetime import UTC, datetime
from pathlib import Path

import sample
from stopwatch import RETAIN, YARDSTICK, Bench, compare, row

_SET_UP = "init --archive $DISK/to --allow-same-volume --older-than 520w --yes"
_DAYS = 10


def _start(bench: Bench, compress: str) -> None:
    bench.run(f"{RETAIN} {_SET_UP} {compress} --copy-recent --hooks")


def _largest_transcript(bench: Bench) -> Path:
    return max(bench.claude_dir.glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_size)


def _add_line(transcript: Path) -> None:
    now = datetime.now(UTC).isoformat()
    said = {"type": "user", "timestamp": now, "message": {"content": "One more question. " * 50}}
    with transcript.open("a") as file:
        file.write(json.dumps(said) + "\n")


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def nothing_new(bench: Bench) -> None:
    sample.build(bench.claude_dir, megabytes=600, sessions=540, notes=430, largest_mb=92)
    bench.run(f"{RETAIN} {_SET_UP} --compress")
    apply = f"{RETAIN} apply --copy-recent --yes"
    first = bench.run(apply)
    row("The first copies, 600 MiB in about 1,900 files", "none", f"{first:.1f} s", holds=True)
    compare(
        "An apply with nothing new to copy", bench.race({"retain": apply, "T": YARDSTICK}, rounds=15), "retain", "T", 5
    )


def daily_line(bench: Bench) -> None:
    for compress in ("--no-compress", "--compress"):
        with bench.inner() as inner:
            _gain_a_line_a_day(inner, compress)


def _gain_a_line_a_day(bench: Bench, compress: str) -> None:
    sample.build(bench.claude_dir, megabytes=60, sessions=5, notes=0, largest_mb=50)
    transcript = _largest_transcript(bench)
    _start(bench, compress)
    bench.run(f"{RETAIN} pin {transcript.stem}")
    before = _bytes_in(bench.disk / "to")
    for _ in range(_DAYS):
        _add_line(transcript)
        bench.run(f"{RETAIN} apply --yes")
    daily = (_bytes_in(bench.disk / "to") - before) / _DAYS
    share = daily / transcript.stat().st_size
    work = f"A session of {transcript.stat().st_size / 1e6:.0f} MB gains a line a day, {compress}"
    row(work, "under 1% a day", f"{share:.3%} ({daily / 1000:.0f} kB)", share < 0.01)


def end_hook(bench: Bench) -> None:
    sample.build(bench.claude_dir, megabytes=100, sessions=540, notes=0, largest_mb=5)
    largest = _largest_transcript(bench)
    _start(bench, "--compress")
    transcript = largest.with_stem(str(uuid.uuid4()))
    shutil.copy(largest, transcript)
    lines = {"retain": bench.hook("SessionEnd", bench.disk, session_id=transcript.stem), "T": YARDSTICK}
    size = f"{transcript.stat().st_size / 1e6:.1f} MB"
    times = bench.race(lines, lambda name: bench.run(f"rm -rf to/copies/*/{transcript.stem}"), rounds=15)
    compare(f"The hook at the end of a new session of {size}", times, "retain", "T", 4)
    times = bench.race(lines, lambda name: _add_line(transcript), rounds=15)
    compare(f"The hook at the end of a resumed session of {size}", times, "retain", "T", 4)
    if not any((bench.disk / "to").glob(f"copies/*/{transcript.stem}/record.json")):
        raise RuntimeError("The hook copied nothing.")


CASES = [nothing_new, daily_line, end_hook]
