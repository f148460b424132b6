"""SIGKILL apply and undo at every step, and audit what the next command leaves: python scripts/kills.py

It needs Linux and the development environment. Every trial has a temporary home of its own.
"""

import argparse
import sys
import time
from collections import Counter
from contextlib import closing
from itertools import product
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="at least this many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="for the kills with four workers")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("this needs Linux")
    sys.path[:0] = [str(TESTS), str(TESTS / "survival")]
    import rig
    import trials

    started, kinds, calls, faults = time.monotonic(), Counter(), Counter(), 0
    with closing(rig.Driver()) as driver:
        chosen = []
        for killed, compress in product(("apply", "undo", "recovery"), (False, True)):
            # The next command is an apply and an undo by turns.
            every = trials.every_step(driver, killed, compress)
            chosen += [trial for trial in every if trial.then == trials.NEXT[(trial.step + compress) % 2]]
        chosen += trials.with_workers(driver, options.kills - len(chosen), options.seed)
        for trial in chosen:
            kinds[trial.killed, "compressed" if trial.compress else "plain", trial.workers] += 1
            try:
                calls[trials.run(driver, trial).split()[0]] += 1
            except AssertionError as fault:
                faults += 1
                print(f"{trial}: {fault}", flush=True)
    print(f"{'Killed':10}{'Format':12}{'Workers':>7}{'Kills':>7}")
    for (killed, form, workers), count in sorted(kinds.items()):
        print(f"{killed:10}{form:12}{workers:7}{count:7}")
    print("Survived at:", ", ".join(f"{call} {count}" for call, count in calls.most_common()))
    print(f"{len(chosen):,} kills, {faults:,} faults, {time.monotonic() - started:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
