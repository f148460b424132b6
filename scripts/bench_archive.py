"""The benchmarks of plan, apply and search."""

import json
import os
import shutil
import statistics
import time
import uuid
from pathlib import Path

import sample
from stopwatch import RETAIN, YARDSTICK, Bench, compare, row

EVERYTHING = "--older-than 0h --allow-volatile --allow-same-volume --yes"


def _store(bench: Bench) -> Path:
    store = bench.disk / "store"
    sample.build(store, megabytes=600, sessions=540, notes=430, largest_mb=92)
    return store


def _store_to_move(bench: Bench) -> Path:
    """REAL_PROJECTS can name a folder like a Claude folder's `projects`, which is copied and not changed."""
    if not (projects := os.environ.get("REAL_PROJECTS")):
        return _store(bench)
    shutil.copytree(projects, bench.disk / "store/projects")
    return bench.disk / "store"


def _moves(bench: Bench, compress: bool) -> None:
    store = _store_to_move(bench)
    for way, source, target in (("disk to tmpfs", "$DISK", "$RAM"), ("tmpfs to disk", "$RAM", "$DISK")):
        ours = f"{RETAIN} apply --claude-dir {source}/from --archive {target}/to {EVERYTHING}"
        if compress:
            peers = {"restic": f"restic -q -r {target}/to backup {source}/from && rm -r {source}/from"}
        else:
            peers = {
                "mv + sync": f"mv {source}/from {target}/to && sync -f {target}/to",
                "rclone": f"rclone -q move {source}/from {target}/to && sync -f {target}/to",
            }

        def before(name: str, source: str = source, target: str = target) -> None:
            bench.run(f"rm -rf {source}/from {target}/to && cp -a {store} {source}/from")
            bench.run(f"restic -q -r {target}/to init && sync" if name == "restic" else "sync")

        times = bench.race({"retain": f"{ours} --compress" if compress else ours, **peers}, before)
        for peer in peers:
            most = {"restic": 0.7, "mv + sync": 1.2, "rclone": 1}[peer]
            compare(f"{'Compressed' if compress else 'Plain'} apply, {way}", times, "retain", peer, most)
        bench.run(f"rm -rf {source}/from {target}/to")


def uncompressed(bench: Bench) -> None:
    _moves(bench, compress=False)


def compressed(bench: Bench) -> None:
    _moves(bench, compress=True)


def search(bench: Bench) -> None:
    bench.run(f"{RETAIN} apply --claude-dir {_store(bench)} --archive to --compress {EVERYTHING}")
    (run,) = json.loads(bench.output(f"{RETAIN} archive list --archive to --json"))["runs"]
    ratio = run["bytes"] / run["stored_bytes"]
    row("Compression ratio", "3.8 or more", f"{ratio:.2f}", ratio >= 3.8)
    for text in ("kestrel migration", "認証エラー"):
        lines = {
            "retain": f"{RETAIN} archive search '{text}' --archive to",
            "zstd + grep": f"find to -name '*.jsonl.zst' -print0 | xargs -0 zstd -dc | grep -F '{text}' | cat",
        }
        compare(f"Search for `{text}`", bench.race(lines), "retain", "zstd + grep", 1.5)


def time_plans(bench: Bench, work: str, lines: dict[str, str], peer: str, most: float, rounds: int = 0) -> None:
    """First with no cache, and then with the one that the last of those plans has left."""
    time.sleep(2)  # a file that was written later than this gets no place in the cache
    cache = Path(bench.variables["XDG_DATA_HOME"], "agent-retain/cache")
    first = bench.race({"retain": lines["retain"]}, lambda name: shutil.rmtree(cache, ignore_errors=True))
    row(f"{work}, the first time", "none", f"{statistics.median(first['retain']):.3g} s", holds=True)
    compare(f"{work}, unchanged", bench.race(lines, rounds=rounds), "retain", peer, most)


def plan(bench: Bench) -> None:
    sample.build(bench.disk / "large", megabytes=1331, sessions=540, notes=430, largest_mb=92)
    lines = {"retain": f"{RETAIN} plan --claude-dir large", "T": YARDSTICK}
    time_plans(bench, "`plan`, 1.3 GiB in about 1,900 files", lines, "T", 3.5, rounds=15)


def many(bench: Bench) -> None:
    """Sessions of ten files: a transcript, and nine tool results of 200 bytes."""
    said = {"type": "user", "timestamp": "2020-01-01T00:00:00Z", "message": {"content": "hi"}}
    for name, sessions in (("few", 1000), ("many", 10_000)):
        for number in range(sessions):
            session = bench.disk / name / f"projects/-p{number % 50}/{uuid.UUID(int=number)}"
            (session / "tool-results").mkdir(parents=True)
            session.with_suffix(".jsonl").write_text(json.dumps({**said, "cwd": f"/p{number % 50}"}) + "\n")
            for part in range(9):
                (session / f"tool-results/{part}.txt").write_bytes(b"x" * 200)
    lines = {"retain": f"{RETAIN} plan --claude-dir many", "10,000 files": f"{RETAIN} plan --claude-dir few"}
    times = bench.race({**lines, "find": "find many -printf '%s %T@ %p\\n'"})
    compare("`plan`, 100,000 files", times, "retain", "find", 6)
    compare("`plan`, 100,000 files", times, "retain", "10,000 files", 10)


def huge(bench: Bench) -> None:
    seed = max(_store(bench).rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    transcript = bench.disk / "huge/projects/-w" / seed.name
    transcript.parent.mkdir(parents=True)
    bench.run(f"for n in $(seq {4 * 10**9 // seed.stat().st_size + 1}); do cat {seed}; done > {transcript}")
    peaks = {name: bench.peak_mib(f"{RETAIN} {name} --claude-dir huge") for name in ("status", "plan")}
    for kind, archive in (("--no-compress", "plain"), ("--compress", "compressed")):
        for name, options in {
            "apply": f"--claude-dir huge {kind} {EVERYTHING}",
            "archive search": "the",
            "archive verify": "",
            "undo": "--claude-dir huge --yes",
        }.items():
            peaks[name] = max(peaks.get(name, 0), bench.peak_mib(f"{RETAIN} {name} {options} --archive {archive}"))
        bench.run(f"{RETAIN} unpin {seed.stem} --claude-dir huge")
    name = max(peaks, key=peaks.__getitem__)
    row("Peak memory, one 4 GB transcript", "120 MiB", f"{peaks[name]:.0f} MiB (`{name}`)", peaks[name] < 120)


CASES = [uncompressed, compressed, search, plan, many, huge]
