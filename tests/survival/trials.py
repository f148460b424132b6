"""One SIGKILL, the next command, and the audit."""

import random
from itertools import product
from typing import NamedTuple

from rig import APPLY, KILLED, UNDO, fresh

from world import retain

NEXT = ("apply", "undo")


class Trial(NamedTuple):
    killed: str  # "apply", "undo", or "recovery": the undo that closes an apply killed amid a session's unlinks
    compress: bool
    step: int = 0
    then: str = "apply"
    workers: int = 1
    syncfs: bool = False
    on: str = "*"  # only the steps that match this are counted


def _until_killed(driver, scene, trial, sabotage=""):
    if trial.killed == "undo":
        retain(*APPLY)
    elif trial.killed == "recovery":
        assert driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript(1)}").code == KILLED
    return driver.run(
        APPLY if trial.killed == "apply" else UNDO,
        "SIGKILL" if trial.step else None,
        on=trial.on,
        at=trial.step,
        workers=trial.workers,
        syncfs=trial.syncfs,
        sabotage=sabotage,
    )


def _scene(trial):
    return fresh(compress=trial.compress, sessions=2 if trial.workers == 1 else 6)


def steps(driver, trial):
    """The steps of the command, when nothing kills it."""
    with _scene(trial) as scene:
        outcome = _until_killed(driver, scene, trial._replace(step=0))
        assert outcome.code == 0, outcome
        return outcome.steps


def run(driver, trial, sabotage=""):
    """Returns the step that the kill came at. Raises AssertionError at a fault."""
    with _scene(trial) as scene:
        outcome = _until_killed(driver, scene, trial, sabotage)
        assert outcome.code == KILLED, outcome
        scene.check_nothing_lost()
        restored = [] if trial.killed == "apply" else scene.runs()
        if trial.then == "apply":
            retain(*APPLY)
            scene.check(restored=restored, undo_was_killed=trial.killed != "apply")
            assert restored or not scene.movable & set(scene.claude.contents()), "the next apply left some"
        else:
            undone = retain(*UNDO, code=None)
            assert undone.code == 0 or "No run has moved anything" in " ".join(undone.err.split()), undone
            assert scene.claude.contents() == scene.before, "the next undo left some"
            scene.check(restored=scene.runs())
        scene.check_all_comes_back()
        return outcome.steps[-1]


def every_step(driver, killed, compress):
    """With one worker, so that a number always means the same step. A read changes nothing, and is left out."""
    numbers = [n for n, step in enumerate(steps(driver, Trial(killed, compress)), 1) if not step.startswith("read ")]
    return [Trial(killed, compress, number, then) for number in numbers for then in NEXT]


def with_workers(driver, count, seed):
    chance = random.Random(seed)
    kinds = [Trial(*kind, workers=4, syncfs=syncfs) for *kind, syncfs in product(NEXT, (False, True), (False, True))]
    chosen = [chance.choice(kinds) for _ in range(count)]
    # Workers that race to make a folder add steps, so the last few of one run may not come in another.
    last = {kind: len(steps(driver, kind)) * 9 // 10 for kind in set(chosen)}
    return [kind._replace(step=chance.randint(1, last[kind]), then=chance.choice(NEXT)) for kind in chosen]
