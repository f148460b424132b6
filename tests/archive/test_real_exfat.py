"""Opt-in, as root on Linux with exfatprogs and exfat-fuse:

RETAIN_TEST_EXFAT=1 pytest tests/archive/test_real_exfat.py
"""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from world import P, apply, retain

pytestmark = pytest.mark.skipif(not os.environ.get("RETAIN_TEST_EXFAT"), reason="RETAIN_TEST_EXFAT is not set")


def run(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture
def drive(tmp_path):
    image, folder = tmp_path / "image", tmp_path / "drive"
    folder.mkdir()
    run("truncate", "--size", "64M", image)
    run("mkfs.exfat", image)
    with ExitStack() as stack:
        device = run("losetup", "--find", "--show", image)
        stack.callback(run, "losetup", "--detach", device)
        run("mount.exfat-fuse", device, folder)
        stack.callback(run, "umount", folder)
        yield folder


@pytest.mark.parametrize("form", ["--compress", "--no-compress"])
def test_apply_verify_and_undo(claude, drive, form):
    id = claude.session(40, "words " * 100_000)
    for name in ("Out.txt", "a:b?.txt", "aux.txt", "dot.", "caf\u00e9", "cafe\u0301", "😀"):
        claude.write(f"{P}/{id}/tool-results/{name}", name, 40).chmod(0o640)
    before = claude.contents()
    retain("init", "--archive", drive / "archive", form, "--yes")
    apply()
    assert claude.contents() == {}
    retain("archive", "verify")
    retain("undo", "--yes")
    assert claude.contents() == before


@pytest.mark.parametrize("notes", [3, 40], ids=["loose", "packed"])
def test_a_scheduled_mirror_brings_a_store_back(memory, drive, notes):
    memory.fill([f"n{number}" for number in range(notes)])
    retain("init", "--archive", drive / "archive", "--yes")
    retain("schedule", "install", "--backend", "cron", "--yes")
    for turn in range(2):
        memory.write("n0.md", f"turn {turn}"), memory.claude.session(40)
        retain("schedule", "run")
        assert retain("schedule", "status", "--json").json["state"] == "working"
    before = memory.files()
    shutil.rmtree(memory.path), shutil.rmtree(Path(os.environ["RETAIN_DATA_DIR"], "history.git"))
    retain("memory", "restore", "--from", drive / "archive", "--yes")
    assert memory.files() == before


def test_a_store_on_a_volume_that_ignores_case(memory, drive):
    memory.path = drive / "memory"
    store = ("--store", memory.path)
    memory.fill(["a", "b", "c"])
    first = memory.files()["a.md"]
    retain("memory", "snapshot", *store)
    (memory / "a.md").unlink(), (memory / "b.md").unlink()
    memory.write("A.md", "newer")
    retain("memory", "restore", *store, "--yes")
    assert (sorted(memory.files()), memory.files()["A.md"]) == (["A.md", "MEMORY.md", "b.md", "c.md"], b"newer")
    oldest = retain("memory", "log", *store, "--json").json["snapshots"][-1]["snapshot"]
    retain("memory", "restore", "--at", oldest, *store, "--yes")
    assert memory.files()["A.md"] == first
