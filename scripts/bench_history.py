"""The benchmarks of `memory rescue`, and of a long history."""

import json
from datetime import UTC, datetime
from pathlib import Path

import sample_conversations
from bench_stores import SampleStore
from stopwatch import RETAIN, Bench, compare, row


def rescue(bench: Bench) -> None:
    """Each of 1,500 sessions has written one of 300 notes."""
    language = sample_conversations.build(bench.claude_dir, 1000, 1500)
    store = bench.claude_dir / "projects/-work-app/memory"
    for number, transcript in enumerate(bench.claude_dir.glob("projects/*/*.jsonl")):
        result = {"filePath": str(store / f"n{number % 300}.md"), "content": language.prose(2000)}
        record = {"type": "user", "timestamp": datetime.now(UTC).isoformat(), "toolUseResult": result}
        with transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record | {"message": {"content": [{"type": "tool_result"}]}}) + "\n")
    lines = {"retain": f"{RETAIN} memory rescue --store {store} --yes", "grep": "grep -r /memory/n1.md $HOME | wc -l"}
    times = bench.race(lines, lambda name: bench.run(f'rm -rf {store} "$RETAIN_DATA_DIR"') if name == "retain" else 0)
    if len(list(store.iterdir())) != 301:
        raise RuntimeError("Not every note was rescued.")
    compare("`memory rescue`, 1 GB", times, "retain", "grep", 5)


def packing(bench: Bench) -> None:
    store = SampleStore(bench, 430, "packed")
    store.write_history(5000)
    history = Path(bench.variables["RETAIN_DATA_DIR"], "history.git")
    # The sample is one large pack, where the hooks would have left loose objects.
    for pack in list(history.glob("objects/pack/*.pack")):
        moved = pack.rename(bench.disk / pack.name)
        pack.with_suffix(".idx").unlink()
        bench.run(f"git --git-dir {history} unpack-objects -q < {moved}")

    def megabytes() -> float:
        return sum(file.stat().st_blocks for file in history.rglob("*") if file.is_file()) * 512 / 1e6

    loose, snapshot = megabytes(), f"{RETAIN} memory snapshot"
    first, later = bench.run(snapshot), [bench.run(snapshot) for _ in range(2)][-1]
    measured = f"{loose:.0f} MB to {megabytes():.1f} MB in {first:.0f} s; a later `memory snapshot` takes {later:.1f} s"
    row("Packing 5,000 snapshots of 430 notes", "none", measured, holds=True)
    row("`memory snapshot --thorough` on those", "none", f"{bench.run(f'{snapshot} --thorough'):.1f} s", holds=True)


CASES = [rescue, packing]
