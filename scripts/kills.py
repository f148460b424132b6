"""SIGKILL each command before each call that changes something, and audit what the next command leaves.

Run it as `.venv/bin/python scripts/kills.py`, on Linux. Every trial has a temporary home of its own.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import cycle, product
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"
PARTS = ("archive", "copies", "knowledge", "faults")
# The row of the table that a trial counts in, and the trial. It returns the call, or the calls, that it struck at.
Trial = tuple[str, Callable[[], str | list[str]]]


def archive_trials(driver, count: int, seed: int) -> Iterator[Trial]:
    import trials

    chosen = []
    for killed, compress in product(("apply", "undo", "recovery"), (False, True)):
        # The next command is an apply and an undo by turns.
        every = trials.every_step(driver, killed, compress)
        chosen += [trial for trial in every if trial.then == trials.NEXT[(trial.step + compress) % 2]]
    chosen += trials.with_workers(driver, count - len(chosen), seed)
    for trial in chosen:
        row = f"{trial.killed}, {'compressed' if trial.compress else 'plain'}, workers: {trial.workers}"
        yield row, partial(trials.run, driver, trial)


def copy_trials(driver) -> Iterator[Trial]:
    """What comes next takes turns: another apply, or first the client's sweep."""
    import copying

    for command, compress in product(copying.COMMANDS, (False, True)):
        row = f"copies by {command}, {'compressed' if compress else 'plain'}"
        with copying.fresh(driver, command, compress) as scene:
            for step in scene.changing_steps():
                then, otherwise = copying.NEXT[::-1] if (step + compress) % 2 else copying.NEXT
                yield f"{row}, kill", partial(copying.kill, scene, step, then)
                if "archive/copies" not in scene.steps[step - 1]:
                    continue
                yield f"{row}, kill", partial(copying.kill, scene, step, otherwise)
                yield f"{row}, I/O error", partial(copying.fail, scene, step, "EIO", then)
                yield f"{row}, disk stays full", partial(copying.fail, scene, step, "ENOSPC", otherwise, lasting=True)
                if command == "apply":
                    yield f"{row}, Ctrl-C", partial(copying.fail, scene, step, "SIGINT", then)


def knowledge_trials(driver) -> Iterator[Trial]:
    """On a volume that can swap two names, and on one that cannot. The commands and hooks that come next take turns."""
    import knowledge

    following = cycle(knowledge.NEXT)
    for name in knowledge.COMMANDS:
        with knowledge.fresh(driver, name) as scene:
            # Until the first file is swapped, the two kinds of volume see the same calls.
            first_swap = scene.first_step("exchange *")
            for exchange in (True, False):
                for step in scene.changing_steps(exchange):
                    if not exchange and step < first_swap:
                        continue
                    yield name, partial(knowledge.kill, scene, step, next(following), exchange)
                    is_amid_the_writes = scene.steps[exchange][step - 1].endswith(".md")
                    if is_amid_the_writes:
                        yield f"{name}, and then its recovery", partial(knowledge.kill_twice, scene, step, exchange)


def fault_trials(driver) -> Iterator[Trial]:
    import knowledge

    for name in knowledge.COMMANDS:
        with knowledge.fresh(driver, name) as scene:
            for step in scene.changing_steps():
                yield f"{name}, I/O error", partial(knowledge.fail, scene, step, "EIO")
                yield f"{name}, disk stays full", partial(knowledge.fail, scene, step, "ENOSPC", lasting=True)
                if name != "mending hook":
                    yield f"{name}, Ctrl-C", partial(knowledge.fail, scene, step, "SIGINT")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--only",
        choices=PARTS,
        help="kills of apply and undo; all faults in copies; kills of the knowledge commands; or errors in those",
    )
    parser.add_argument("--kills", type=int, default=1000, help="of apply and undo, at least (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="for the kills with four workers")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("this needs Linux")
    sys.path[:0] = [str(TESTS), str(TESTS / "survival")]
    import rig

    started, rows, calls, faults = time.monotonic(), Counter(), Counter(), 0
    with closing(rig.Driver()) as driver:
        parts = {
            "archive": archive_trials(driver, options.kills, options.seed),
            "copies": copy_trials(driver),
            "knowledge": knowledge_trials(driver),
            "faults": fault_trials(driver),
        }
        for part in [options.only] if options.only else PARTS:
            for row, trial in parts[part]:
                try:
                    struck = trial()
                except AssertionError as fault:
                    faults += 1
                    print(f"{row} {trial.args[1:]}: {fault}", flush=True)
                    continue
                for step in [struck] if isinstance(struck, str) else struck:
                    rows[row] += 1
                    calls[step.split()[0]] += 1
    for row, count in rows.items():
        print(f"{row:50}{count:6}")
    print("Survived at:", ", ".join(f"{call} {count}" for call, count in calls.most_common()))
    print(f"{rows.total():,} trials passed, {faults:,} failed, {time.monotonic() - started:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
