"""How the CPU time of each memory command grows: ten times the input may cost twelve times as much."""

import json
import shutil
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import sample
from bench_stores import CATALOG, INDEX, SampleStore
from stopwatch import RETAIN, YARDSTICK, Bench, Cost, row

_MOST_GROWTH = 12
_TIME_LIMIT = 90  # seconds, after which a command is stopped
_SLOW = 4  # seconds; a command that takes longer runs only once
_MOST_ROUNDS = 7  # a round may add a note to 49,990 of them, and a store holds at most 50,000 files
_HALF_THE_HOOK_TIMEOUT = 10  # seconds


class Trial(NamedTuple):
    """A command whose input is ready."""

    line: str
    did_its_job: Callable[[str], bool]  # given what the command printed
    before_each_round: Callable[[], object] = lambda: None


Preparation = Callable[[Bench, int], Trial]  # makes the input of a given size


class Figures(NamedTuple):
    cpu_seconds: float
    yardsticks: float  # the same time, as a multiple of T
    peak_mib: float


def _measure(parent: Bench, prepare: Preparation, size: int) -> Figures:
    """The median of some rounds, in a home that holds nothing else."""
    costs: list[Cost] = []
    yardsticks: list[float] = []
    with parent.inner() as bench:
        trial = prepare(bench, size)
        for _ in range(min(bench.rounds, _MOST_ROUNDS)):
            trial.before_each_round()
            cost = bench.cost(trial.line, _TIME_LIMIT)
            if not trial.did_its_job(cost.output):
                raise RuntimeError(f"This did not do its job: {trial.line}\n{cost.output[:1000]}")
            costs.append(cost)
            yardsticks.append(bench.cost(YARDSTICK, _TIME_LIMIT).cpu_seconds)
            if cost.cpu_seconds > _SLOW:
                break
    seconds = statistics.median(cost.cpu_seconds for cost in costs)
    return Figures(seconds, seconds / statistics.median(yardsticks), max(cost.peak_mib for cost in costs))


def _grow(bench: Bench, work: str, prepare: Preparation, sizes: list[int]) -> dict[int, Figures]:
    """Print a row for each size against the one before it. `work` has a `{}` for the size.

    Returns the figures of the sizes that ended within the time limit.
    """
    figures: dict[int, Figures] = {}
    smaller = None
    for size in sizes:
        try:
            figures[size] = _measure(bench, prepare, size)
        except TimeoutError as error:
            row(work.format(size), "ends", str(error), holds=False)
            break
        if smaller:
            before, after = figures[smaller].cpu_seconds, figures[size].cpu_seconds
            measured = f"{after / before:.2f} x ({after:.3g} s against {before:.3g} s)"
            row(work.format(size), f"{_MOST_GROWTH} x that of {smaller:,}", measured, after <= _MOST_GROWTH * before)
        smaller = size
    return figures


def _against_the_yardstick(work: str, figures: dict[int, Figures], size: int, most: int) -> None:
    if size in figures:
        seconds, yardsticks, _ = figures[size]
        row(work.format(size), f"{most} x T", f"{yardsticks:.2f} x ({seconds:.3g} s)", yardsticks < most)


def _restorer(folder: Path) -> Callable[[], None]:
    """A function that puts a folder back as it is now."""
    saved = shutil.copytree(folder, folder.with_name(f"saved-{folder.name}"))

    def restore() -> None:
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)

    return restore


def status(bench: Bench) -> None:
    def prepare(bench: Bench, stores: int) -> Trial:
        for number in range(stores):
            SampleStore(bench, notes=40, project=f"project{number}").write_history(snapshots=3)
        return Trial(f"{RETAIN} status --json", lambda output: len(json.loads(output)["stores"]) == stores)

    _grow(bench, "`status`, {:,} stores with a history", prepare, [20, 200])


def _report(bench: Bench, notes: int, snapshots: int) -> Trial:
    store = SampleStore(bench, notes)
    store.write_history(snapshots)

    def counted_every_note(output: str) -> bool:
        answer = json.loads(output)
        return sum(kind["entries"] for kind in answer["kinds"]) == notes and len(answer["history"]) > 1

    return Trial(f"{RETAIN} memory report --store {store.path} --json", counted_every_note)


def report(bench: Bench) -> None:
    _grow(bench, "`memory report`, {:,} notes", partial(_report, snapshots=3), [500, 5000])


def report_history(bench: Bench) -> None:
    _grow(bench, "`memory report`, {:,} snapshots", lambda bench, size: _report(bench, 430, size), [200, 2000])


def _generate_index(bench: Bench, notes: int, flag: str) -> Trial:
    store = SampleStore(bench, notes)
    if flag == "--rebuild":
        # The names of 5,000 notes do not fit in the usual cap.
        config = Path(bench.variables["RETAIN_CONFIG_DIR"], "config.toml")
        config.parent.mkdir(parents=True)
        config.write_text(f"[memory]\nmax_lines = {notes // 2}\nmax_size = {notes * 50}\n")
    store.write_history(snapshots=1)
    size_before = (store.path / INDEX).stat().st_size
    return Trial(
        f"{RETAIN} memory index {flag} --store {store.path} --yes",
        lambda output: (store.path / INDEX).stat().st_size < size_before,
        _restorer(bench.claude_dir.parent),
    )


def index(bench: Bench) -> None:
    for flag in ("--rebuild", "--tiered"):
        _grow(bench, f"`memory index {flag}`, {{:,}} notes", partial(_generate_index, flag=flag), [500, 5000])


def _retire(bench: Bench, count: int, merges: bool = False, undoes: bool = False) -> Trial:
    store = SampleStore(bench, notes=count * 43 // 10)
    store.write_history(snapshots=1)
    names = store.names[::4][:count]
    (bench.disk / "names").write_text(" ".join(names))  # 10,000 of them are too long for one shell line
    how = f"--into {store.names[1]}" if merges else "--reason shipped"
    line = f"{RETAIN} memory retire $(cat names) {how} --store {store.path} --yes"
    destination = store.path / "retired"
    if undoes:
        bench.run(line)
        line = f"{RETAIN} memory retire --undo --store {store.path} --yes"
        destination = store.path
    return Trial(
        line,
        lambda output: all((destination / name).exists() for name in names),
        _restorer(bench.claude_dir.parent),
    )


def retire(bench: Bench) -> None:
    notes = "{:,} notes of 4.3 times as many"
    _grow(bench, f"`memory retire`, {notes}", _retire, [10, 100, 1000, 10_000])
    _grow(bench, f"`memory retire --into`, {notes}", partial(_retire, merges=True), [100, 1000])
    _grow(bench, f"`memory retire --undo`, {notes}", partial(_retire, undoes=True), [100, 1000])


def log(bench: Bench) -> None:
    def prepare(bench: Bench, snapshots: int) -> Trial:
        store = SampleStore(bench, notes=430)
        store.write_history(snapshots)
        name = store.names[200]

        def found_the_first_snapshot(output: str) -> bool:
            steps = json.loads(output)["snapshots"]
            return len(steps) == 1 and name in steps[0]["pointers_gained"]

        return Trial(f"{RETAIN} memory log --pointer {name} --store {store.path} --json", found_the_first_snapshot)

    work = "`memory log --pointer`, {:,} snapshots"
    _against_the_yardstick(work, _grow(bench, work, prepare, [500, 5000]), size=5000, most=25)


def mending_hook(bench: Bench) -> None:
    def prepare(bench: Bench, snapshots: int) -> Trial:
        store = SampleStore(bench, notes=430)
        store.use_bare_names()
        store.write_history(snapshots)
        bench.run(f"{RETAIN} hooks install --yes --mend-index")
        index_file = store.path / INDEX
        whole_index = index_file.read_text()
        name = store.names[200]
        half_name = name.replace("-note.md", ".md")
        return Trial(
            bench.hook("PostToolUse", store.project, tool_input={"file_path": str(index_file)}),
            lambda output: index_file.read_text() == whole_index,
            lambda: index_file.write_text(whole_index.replace(name, half_name)),
        )

    work = "Hook that mends a half-name, {:,} snapshots"
    _against_the_yardstick(work, _grow(bench, work, prepare, [500, 5000]), size=5000, most=10)


def _write_hook(bench: Bench, notes: int, is_tiered: bool, mends: bool) -> Trial:
    """With one tier the agent has changed a note. With two it has written a new one, which the catalog lacks."""
    store = SampleStore(bench, notes)
    if is_tiered:
        store.use_two_tiers()
    bench.run(f"{RETAIN} hooks install --yes {'--mend-index' if mends else ''}")
    bench.run(f"{RETAIN} memory snapshot --store {store.path}")
    written = store.path / store.names[0]

    def write() -> None:
        if is_tiered:
            store.add_note()
        written.write_text(written.read_text() + "More.\n")

    def did_its_job(output: str) -> bool:
        latest = json.loads(bench.output(f"{RETAIN} memory log --limit 2 --store {store.path} --json"))["snapshots"]
        is_recorded = latest[0]["snapshot"] is not None
        if is_tiered and mends and store.names[-1] not in (store.path / CATALOG).read_text():
            return False
        return is_recorded and "The memory index has" in output

    return Trial(bench.hook("PostToolUse", store.project, tool_input={"file_path": str(written)}), did_its_job, write)


def _against_the_timeout(work: str, figures: dict[int, Figures]) -> None:
    if 49_990 in figures:
        seconds = figures[49_990].cpu_seconds
        row(work.format(49_990), f"{_HALF_THE_HOOK_TIMEOUT} s", f"{seconds:.3g} s", seconds < _HALF_THE_HOOK_TIMEOUT)


def _grow_write_hook(bench: Bench, work: str, prepare: Preparation) -> None:
    figures = _grow(bench, work, prepare, [500, 5000, 49_990])
    _against_the_yardstick(work, figures, size=5000, most=10)
    _against_the_timeout(work, figures)


def write_hook(bench: Bench) -> None:
    work = "Hook after a write, {:,} notes"
    _grow_write_hook(bench, work, partial(_write_hook, is_tiered=False, mends=False))


def write_hook_mending(bench: Bench) -> None:
    work = "Hook with `--mend-index` after a write, {:,} notes"
    _grow_write_hook(bench, work, partial(_write_hook, is_tiered=False, mends=True))


def tiered_hook(bench: Bench) -> None:
    work = "Hook after a new note, {:,} notes in two tiers"
    _grow_write_hook(bench, work, partial(_write_hook, is_tiered=True, mends=False))


def tiered_hook_mending(bench: Bench) -> None:
    work = "Hook with `--mend-index` after a new note, {:,} notes in two tiers"
    _grow_write_hook(bench, work, partial(_write_hook, is_tiered=True, mends=True))


def gutted_hook(bench: Bench) -> None:
    """The hook's worst case: nearly every note has just lost its pointer, and their lines cannot all come back."""

    def prepare(bench: Bench, notes: int) -> Trial:
        store = SampleStore(bench, notes)
        store.write_history(snapshots=1)
        bench.run(f"{RETAIN} hooks install --yes --mend-index")
        index_file = store.path / INDEX
        store.write_index(index_file.read_text().splitlines()[:50])
        return Trial(
            bench.hook("PostToolUse", store.project, tool_input={"file_path": str(index_file)}),
            lambda output: "Pointers that left the index" in output,
            _restorer(Path(bench.variables["RETAIN_DATA_DIR"])),
        )

    work = "Hook with `--mend-index` after the index was cut to 50 lines, {:,} notes"
    _against_the_timeout(work, _grow(bench, work, prepare, [500, 5000, 49_990]))


def split(bench: Bench) -> None:
    sections = 20

    def prepare(bench: Bench, kilobytes: int) -> Trial:
        store = SampleStore(bench, notes=10)
        dice = sample.Dice(0)
        items = "".join(dice.fill("- {verb} the {a}\n  - then the {b} {c}\n") for _ in range(200))
        body = items * (kilobytes * 1000 // sections // len(items))
        note = store.path / store.names[0]
        note.write_text("# Lists\n" + "".join(f"\n## Part {number}\n\n{body}" for number in range(sections)))
        return Trial(
            f"{RETAIN} memory split {note} --yes --json",
            lambda output: len(json.loads(output)["successors"]) > 1 and note.stat().st_size < len(body),
            _restorer(bench.claude_dir.parent),
        )

    work = "`memory split`, {:,} kB of lists"
    figures = _grow(bench, work, prepare, [1400, 14_000])
    if 14_000 in figures:
        before, after = figures[1400].peak_mib, figures[14_000].peak_mib
        measured = f"{after / before:.2f} x ({after:.0f} MiB against {before:.0f} MiB)"
        row(
            f"Peak memory of {work.format(14_000)}",
            f"{_MOST_GROWTH} x that of 1,400",
            measured,
            after <= _MOST_GROWTH * before,
        )


CASES = [
    status,
    report,
    report_history,
    index,
    retire,
    log,
    mending_hook,
    write_hook,
    write_hook_mending,
    tiered_hook,
    tiered_hook_mending,
    gutted_hook,
    split,
]
