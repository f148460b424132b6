import json
import random
from fnmatch import fnmatchcase

import pytest
import trials
from rig import APPLY, COPY, KILLED, UNDO, Scene
from trials import Trial

from world import ANYWHERE, message, read_json, retain


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("killed", ["apply", "undo", "recovery"])
def test_a_sample_of_steps(driver, killed, compress):
    for trial in random.Random(f"{killed}{compress}").sample(trials.every_step(driver, killed, compress), 3):
        assert trials.run(driver, trial)


def test_a_sample_with_four_workers(driver):
    for trial in trials.with_workers(driver, 3, seed=1):
        assert trials.run(driver, trial)


@pytest.mark.parametrize(
    ("trial", "step"),
    [
        (Trial("apply", False), "write .local/*.tmp"),
        (Trial("apply", False), "rename archive/*.jsonl"),
        (Trial("apply", True), "unlink .claude/projects/*/????????-*.jsonl"),
        (Trial("recovery", False, then="undo"), "write .claude/*.tmp"),
    ],
)
def test_the_hardest_steps(driver, trial, step):
    assert fnmatchcase(trials.run(driver, trial._replace(on=step, step=1)), step)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        ("copier.Copier._write = lambda self, job, _: [os.unlink(self.tree.at(f.path)) for f in job.session.files]",
         "lost"),
        ("manifest.Journal.add = lambda *_, **__: None", "unlisted"),
        ("fs.temporary_beside = lambda path: path.with_name('.retain-' + os.urandom(4).hex())", "temporary"),
    ],
)  # fmt: skip
def test_the_audit_catches_a_broken_mover(driver, scene, sabotage, complaint):
    imports = "import os; from retain.base import fs; from retain.archive import copier, manifest; "
    outcome = driver.run(APPLY, "SIGKILL", on="unlink .claude/*", at=3, sabotage=imports + sabotage)
    assert outcome.code == KILLED
    retain(*APPLY)
    with pytest.raises(AssertionError, match=complaint):
        scene.check()


def test_the_audit_catches_a_torn_session(driver, scene):
    driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}")
    driver.run(["undo"], sabotage="from retain.archive import interrupted; interrupted.TRANSCRIPT = None")
    with pytest.raises(AssertionError, match="torn"):
        scene.check()


@pytest.mark.parametrize("syncfs", [False, True])
def test_all_is_on_the_disk_before_an_unlink(driver, home, syncfs):
    """A kill leaves the page cache, so only the order of the calls shows what a power cut would leave."""
    Scene(home, sessions=1)
    steps = iter(driver.run(APPLY, syncfs=syncfs).steps)
    data, folder = ("syncfs *",) * 2 if syncfs else (f"fsync {COPY}", "fsync */files/projects")
    journal = ["write */journal.jsonl", "fsync */journal.jsonl"]
    for wanted in [*journal, f"write {COPY}", data, f"read {COPY}", "rename *", folder, *journal]:
        for step in steps:
            assert not step.startswith("unlink .claude"), wanted
            if fnmatchcase(step, wanted):
                break
    unlinked = [step for step in steps if step.startswith("unlink .claude/projects")]
    assert [step.count("/") for step in unlinked] == [5, 5, 3]  # the transcript last


def test_a_kill_while_the_archive_is_made(driver, scene, home):
    scene.archive = home / "new"
    words = [*APPLY, "--archive", scene.archive, *ANYWHERE]
    assert driver.run(words, "SIGKILL", on="write new/*").code == KILLED
    retain(*words)
    scene.check()


def test_a_transcript_begun_again_after_a_kill_does_not_hide_the_archived_one(driver, scene):
    assert driver.run(APPLY, "SIGKILL", on=f"rmdir *{scene.old[0]}*").code == KILLED
    scene.claude.write(scene.transcript(), message(0, "resumed"))
    problems = retain(*UNDO, code=3).json["problems"]
    assert [(problem["path"], problem["kind"]) for problem in problems] == [(scene.transcript(), "conflict")]


def test_a_session_resumed_after_a_kill_gets_its_sidecars_back(driver, scene):
    assert driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}").code == KILLED
    scene.append(scene.transcript(), message(0, "resumed"))
    retain(*APPLY)
    scene.check()
    assert scene.in_place() == scene.old[:1]
    assert read_json(scene.runs()[0] / "manifest.json")["state"] == "interrupted"


def test_a_killed_run_is_closed_whatever_the_order_of_its_fields(driver, scene):
    """JSON gives fields no order, and a tool that reformats an archive's records may sort them."""

    def reverse_fields(text):
        return json.dumps(dict(reversed(json.loads(text).items())))

    driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}")
    manifest, journal = (scene.runs()[0] / name for name in ("manifest.json", "journal.jsonl"))
    manifest.write_text(reverse_fields(manifest.read_text()))
    journal.write_text("".join(reverse_fields(line) + "\n" for line in journal.read_text().splitlines()))
    assert retain("archive", "show", scene.runs()[0].name, "--json").json["files"]
    retain(*APPLY)
    scene.check()
    scene.check_all_comes_back()
