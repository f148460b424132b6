"""Tests on small tmpfs volumes. `test_volumes.py` runs them in a namespace, whose end unmounts them."""

import os
import random
import shutil
import subprocess
from contextlib import suppress
from functools import partial

import knowledge
import pytest
from rig import APPLY, COPY, UNDO, Scene

from world import message, retain


def mount(folder, options="size=4m"):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder], check=True)
    return folder


def fill(folder, leave=0):
    with open(folder / "filler", "ab", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(65536))
        file.truncate(file.tell() - leave)
    return folder / "filler"


def test_a_full_archive_is_refused(home):
    scene = Scene(home, archive=mount(home / "archive"))
    fill(scene.archive, leave=100_000)
    assert "free" in retain(*APPLY, code=1).err
    assert not scene.runs()
    scene.check()


@pytest.mark.parametrize("step", ["write archive/*", "write */journal.jsonl", f"write {COPY}", "rename *"])
def test_an_archive_that_fills_during_the_run(driver, home, step):
    scene = Scene(home, archive=mount(home / "archive"))
    outcome = driver.run(APPLY, lambda: fill(scene.archive), on=step, batch=1)
    assert outcome.code in (1, 3)
    assert "No space left" in outcome.out + " ".join(outcome.err.split())
    scene.check_nothing_lost()
    assert outcome.code == 1 or "Cannot close" not in outcome.out
    (scene.archive / "filler").unlink()
    retain(*APPLY)
    assert not scene.in_place()
    scene.check_all_comes_back()


@pytest.mark.parametrize("out_of_inodes", [False, True])
def test_a_full_source_disk_that_holds_our_data_folder(home, out_of_inodes):
    mount(home, "size=2m,nr_inodes=100")
    scene = Scene(home, archive=mount(home / "archive"))
    fill(home)
    with suppress(OSError):
        for number in range(100 * out_of_inodes):
            (home / f"empty{number}").touch()
    assert retain(*APPLY).json["freed_bytes"] > 300_000
    assert not scene.in_place()
    scene.check()
    fill(home)
    assert "No space left" in retain(*UNDO, code=None).out
    scene.check_nothing_lost()
    for path in [home / "filler", *home.glob("empty*")]:
        path.unlink()
    scene.check_all_comes_back()


def test_a_nearly_full_disk_is_compressed_onto_itself(home):
    scene = Scene(mount(home, "size=8m"), compress=True)
    for number in range(12):
        scene.old.append(scene.claude.session(30, random.Random(number).randbytes(100_000).hex(), sidecars=False))
    scene.movable |= set(scene.claude.contents()) - set(scene.before)
    scene.before = scene.claude.contents()
    fill(home, leave=350_000)
    retain(*APPLY)
    assert not scene.in_place()
    scene.check()


def test_lines_added_at_the_unlink_are_kept_on_a_full_disk(driver, home):
    def append():
        scene.append(scene.transcript(), message(0, "one more thing"))
        fill(home, leave=32_768)

    scene = Scene(mount(home), sessions=1, archive=mount(home / "archive"))
    assert driver.run(APPLY, append, on=f"unlink .claude/{scene.transcript()}").code == 3
    assert (scene.claude / scene.transcript()).read_bytes() == scene.before[scene.transcript()][0]


@pytest.mark.parametrize("full", [".local", ".claude"], ids=["the history's", "the store's"])
@pytest.mark.parametrize("call", ["open */history.lock", "write */.retain-*.new", "exchange */MEMORY.md"])
def test_a_retirement_on_a_disk_that_fills(driver, home, full, call):
    scene = knowledge.Scene(driver, home, "retire")
    (home / full).mkdir(exist_ok=True)
    (home / full).rename(home / "moved")
    shutil.copytree(home / "moved", mount(home / full), dirs_exist_ok=True)
    shutil.rmtree(home / "moved")

    outcome = scene.run(fault=lambda: fill(home / full), on=call)
    assert outcome.code == 0 or "No space left" in " ".join(outcome.err.split())
    (home / full / "filler").unlink()
    assert scene.files() == (scene.before if outcome.code else scene.after)
    scene.check_it_goes_on(scene.check_settled(scene.come_next("check")))


def test_a_write_to_a_read_only_volume_fails_once_and_holds_up_nothing(memory, home):
    memory.fill(["a", "b"])
    repository = mount(home / "repository", "ro")
    assert "Read-only" in retain("memory", "retire", "a", "--to-repo", repository, "--yes", code=1).err
    assert retain("memory", "retire", "b", "--reason", "x", "--yes").err == ""


def test_a_drive_unmounted_during_the_run(driver, home):
    scene = Scene(home, archive=mount(home / "archive"))
    subprocess.run(["mount", "--bind", scene.archive, mount(home / "drive")], check=True)
    subprocess.run(["mount", "--make-private", scene.archive], check=True)
    unplug = partial(subprocess.run, ["umount", "-l", scene.archive], check=True)
    assert driver.run(APPLY, unplug, on="unlink .claude/projects/*", batch=1).code == 10
    assert os.listdir(scene.archive) == []
    retain(*APPLY, code=10)
    subprocess.run(["mount", "--bind", home / "drive", scene.archive], check=True)
    retain(*APPLY)
    scene.check_all_comes_back()


def test_a_transcript_that_cannot_be_unlinked(home):
    scene = Scene(home)
    subprocess.run(["mount", "--bind", *[scene.claude / scene.transcript()] * 2], check=True)
    assert "could not unlink" in retain(*APPLY, code=3).out
    assert scene.in_place() == scene.old[:1]
    scene.check()


def test_undo_from_a_read_only_archive(home):
    scene = Scene(home, archive=mount(home / "archive"))
    retain(*APPLY)
    subprocess.run(["mount", "-o", "remount,bind,ro", scene.archive], check=True)
    scene.check_all_comes_back()
