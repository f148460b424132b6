"""Signals, failing calls, and other programs at work during a run."""

import os
import random

import pytest
from rig import APPLY, COPY, KILLED, PASTE, UNDO, Scene, fresh

from retain.base import state
from world import contents, message, retain

LINE = message(0, "one more thing")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("step", [f"write {COPY}", "unlink .claude/*"])
def test_a_signal_stops_an_apply_cleanly(driver, home, name, step):
    scene = Scene(home, sessions=8)
    outcome = driver.run(APPLY, name, on=step)
    assert (outcome.code, outcome.json["state"]) == (130, "interrupted")
    assert scene.in_place()
    scene.check()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_stops_an_undo_between_sessions(driver, home, name):
    scene = Scene(home, sessions=8)
    retain(*APPLY)
    assert driver.run(UNDO, name, on="write .claude/*").code == 130
    scene.check(restored=scene.runs())
    scene.check_all_comes_back()


def test_ctrl_c_during_the_scan(driver, scene):
    assert driver.run(APPLY, "SIGINT", on="read .claude/*.jsonl").code == 130
    assert not scene.runs()


@pytest.mark.parametrize(
    ("fault", "step", "options", "words"),
    [
        ("EIO", "read .claude/*/out.txt", {}, "could not copy it"),
        ("EIO", f"write {COPY}", {}, "could not copy it"),
        ("EIO", f"fsync {COPY}", {}, "could not copy it"),
        ("EIO", "syncfs *", {"syncfs": True}, "could not write to the archive"),
        ("EIO", "syncfs *", {"syncfs": True, "at": 2}, "could not write to the archive"),
        ("EIO", "fsync */files/projects", {}, "could not write to the archive"),
        ("EIO", "fsync */journal.jsonl", {"at": 2}, "could not write to the archive"),
        ("EIO", f"read {COPY}", {}, "could not read its copy back"),
        ("corrupt", f"write {COPY}", {}, "SHA-256 differs"),
        ("EIO", "rename archive/*/out.txt", {}, "could not name its copy"),
        ("EACCES", "unlink .claude/projects/*-????????????.jsonl", {}, "could not unlink it"),
    ],
)
def test_a_failed_call_costs_only_its_batch(driver, scene, fault, step, options, words):
    outcome = driver.run(APPLY, fault, on=step, batch=1, **options)
    assert outcome.code == 3
    (skip,) = outcome.json["skipped"]
    assert words in skip["reason"]
    assert scene.in_place() == ([skip["session"]] if skip["session"] else [])
    scene.check()


@pytest.mark.parametrize("words", [APPLY, UNDO])
def test_an_error_at_a_sample_of_steps(driver, words):
    def outcome_of(fault, step):
        with fresh(compress=True) as scene:
            if words is UNDO:
                retain(*APPLY)
            outcome = driver.run(words, fault, at=step)
            scene.check_nothing_lost()
            retain(*words)
            scene.check(restored=scene.runs() * (words is UNDO))
            return outcome

    count = len(outcome_of(None, 0).steps)
    for step in random.Random(0).sample(range(1, count + 1), 3):
        assert outcome_of("EIO", step).code in (0, 1, 3)


def test_a_temporary_file_that_resists_once_is_removed(driver, scene):
    assert driver.run(APPLY, "EIO", on="unlink archive/*.tmp").code == 0
    scene.check()


def test_a_file_that_the_client_swept_meanwhile_is_no_fault(driver, scene):
    outcome = driver.run(APPLY, (scene.claude / PASTE).unlink, on="write */journal.jsonl")
    assert [(skip["reason"], skip["error"]) for skip in outcome.json["skipped"]] == [("gone since the plan", False)]


@pytest.mark.parametrize(
    ("words", "step"),
    [
        (APPLY, "read archive/retain-archive.json"),
        (APPLY, "open .local/*/run.lock"),
        (APPLY, "open archive/retain.lock"),
        (APPLY, "write .local/*.tmp"),
        (APPLY, f"write {COPY}"),
        (APPLY, "unlink .claude/projects/*"),
        (APPLY, "replace */manifest.json"),
        (UNDO, "open archive/retain.lock"),
        (UNDO, "read .claude/*.jsonl"),
        (UNDO, "link .claude/*"),
    ],
)
@pytest.mark.parametrize("mount_point", [False, True])
def test_a_drive_that_vanishes(driver, scene, home, words, step, mount_point):
    def unplug():
        scene.archive.rename(home / "unplugged")
        if mount_point:
            scene.archive.mkdir()

    if words is UNDO:
        retain(*APPLY)
    outcome = driver.run(words, unplug, on=step)
    assert outcome.code == 10, outcome.err
    assert os.listdir(scene.archive) == [] if mount_point else not scene.archive.exists()
    (home / "unplugged").replace(scene.archive)
    scene.check_nothing_lost()
    retain(*words)
    scene.check(restored=scene.runs() * (words is UNDO))


@pytest.mark.parametrize(
    "step", ["write */files/projects/*app/.retain-*", "rename *", "unlink .claude/*/out.txt", "unlink .claude/{}"]
)
def test_a_transcript_appended_to_keeps_every_line(driver, home, step):
    scene = Scene(home, sessions=1)
    outcome = driver.run(APPLY, lambda: scene.append(scene.transcript(), LINE), on=step.format(scene.transcript()))
    assert outcome.code == 3
    data, mode, _ = scene.before[scene.transcript()]
    assert data.endswith(LINE)
    # A transcript that was written out again has the time of that.
    scene.before[scene.transcript()] = (data, mode, (scene.claude / scene.transcript()).stat().st_mtime_ns)
    assert scene.in_place() == scene.old
    scene.check()


def pin(scene):
    with state.editing() as known:
        known.of(scene.claude.root).pins.append(scene.old[0])


@pytest.mark.parametrize(("act", "why"), [(pin, "pinned"), (lambda s: s.claude.mark_live(s.old[0]), "open")])
def test_a_session_pinned_or_opened_during_the_copy_stays(driver, scene, act, why):
    outcome = driver.run(APPLY, lambda: act(scene), on="rename *")
    assert [why in skip["reason"] for skip in outcome.json["skipped"]] == [True]
    assert scene.in_place() == scene.old[:1]
    scene.before |= {path: facts for path, facts in scene.claude.contents().items() if path.startswith("sessions/")}
    scene.check()


@pytest.mark.parametrize("same_data_folder", [True, False])
def test_a_second_run_exits_11_and_changes_nothing(driver, scene, home, monkeypatch, same_data_folder):
    codes = []

    def second():
        if not same_data_folder:
            monkeypatch.setenv("RETAIN_DATA_DIR", str(home / "other"))
        before = contents(scene.archive), scene.claude.contents()
        codes.extend(retain(*words, code=None).code for words in (APPLY, UNDO))
        assert (contents(scene.archive), scene.claude.contents()) == before

    assert driver.run(APPLY, second, on=f"fsync {COPY}").code == 0
    assert codes == [11, 11]
    scene.check()


def test_a_crash_leaves_no_lock_to_remove(driver, scene):
    assert driver.run(APPLY, "SIGKILL", on=f"write {COPY}").code == KILLED
    assert (scene.archive / "retain.lock").exists()
    assert retain(*APPLY).json["moved_files"] == len(scene.movable)


def test_a_share_with_no_locks_is_guarded_by_this_machines_lock(driver, scene):
    sabotage = """
import errno, fcntl, os
def flock(file, how, real=fcntl.flock):
    if os.readlink(f"/proc/self/fd/{file}").endswith("/retain.lock"):
        raise OSError(errno.ENOLCK, "No locks available")
    real(file, how)
fcntl.flock = flock
"""
    assert driver.run(APPLY, lambda: retain(*APPLY, code=11), on="rename *", sabotage=sabotage).code == 0
    assert not scene.in_place()
