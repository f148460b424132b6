"""The benchmarks of the memory commands and the hooks."""

from pathlib import Path

import sample
from stopwatch import RETAIN, YARDSTICK, Bench, compare

ROUNDS = 15


def _store(bench: Bench, notes: int) -> tuple[Path, Path]:
    """A project and its store, with a line for every note, and a history."""
    project = bench.disk / f"project{notes}"
    store = bench.claude_dir / sample.project_folder(str(project)) / "memory"
    project.mkdir()
    sample.Sample(bench.claude_dir, 0, sample.MIB, 1_700_000_000).store(str(project), notes, 0)
    bench.run(f"{RETAIN} hooks install --yes --mend-index --recall && {RETAIN} memory snapshot")
    return project, store


def check(bench: Bench) -> None:
    _, small = _store(bench, 430)
    _, large = _store(bench, 4300)
    lines = {
        "430 notes": f"{RETAIN} memory check --store {small} || test $? = 1",
        "4,300 notes": f"{RETAIN} memory check --store {large} || test $? = 1",
        "snapshot": f"{RETAIN} memory snapshot --store {small}",
        "T": YARDSTICK,
    }
    times = bench.race(lines, rounds=ROUNDS)
    compare("`memory check`, 430 notes", times, "430 notes", "T", 4)
    compare("`memory check`, 4,300 notes", times, "4,300 notes", "430 notes", 10)
    compare("`memory snapshot`, 430 unchanged notes", times, "snapshot", "T", 3)


def hooks(bench: Bench) -> None:
    project, store = _store(bench, 430)
    note = next(path for path in store.iterdir() if path.name != "MEMORY.md")
    lines = {
        "outside": bench.hook("PostToolUse", project, tool_input={"file_path": str(project / "README.md")}),
        "write": bench.hook("PostToolUse", project, tool_input={"file_path": str(note)}),
        "start": bench.hook("SessionStart", project),
        "T": YARDSTICK,
    }

    def change_a_note(_: str) -> None:
        note.write_text(note.read_text() + "More.\n")

    times = bench.race(lines, change_a_note, ROUNDS)
    compare("Hook, file outside a store", times, "outside", "T", 0.5)
    compare("Hook after a write, 430 notes", times, "write", "T", 4)
    compare("Hook at session start, 430 notes", times, "start", "T", 1.5)

    _install_a_schedule(bench)
    lines = {name: lines[name] for name in ("start", "T")}
    times = bench.race(lines, change_a_note, ROUNDS)
    compare("Hook at session start, 430 notes and a schedule", times, "start", "T", 1.5)


def _install_a_schedule(bench: Bench) -> None:
    """A stand-in that agrees to everything takes the place of `systemctl`, so the real scheduler is never asked."""
    stand_in = bench.disk / "programs/systemctl"
    stand_in.parent.mkdir()
    stand_in.write_text("#!/bin/sh\n")
    stand_in.chmod(0o755)
    bench.variables["PATH"] = f"{stand_in.parent}:{bench.variables['PATH']}"
    bench.run(f"{RETAIN} init --archive $DISK/to --allow-same-volume --allow-volatile --compress --yes")
    bench.run(f"{RETAIN} schedule install --backend systemd --yes && {RETAIN} schedule run && {RETAIN} schedule status")


def recall(bench: Bench) -> None:
    project, _ = _store(bench, 5000)
    line = bench.hook("UserPromptSubmit", project, prompt="Why does the invoice worker retry the webhook queue twice?")
    bench.run(line)
    compare("Recall hook, 5,000 notes", bench.race({"recall": line, "T": YARDSTICK}, rounds=ROUNDS), "recall", "T", 1)


CASES = [check, hooks, recall]
