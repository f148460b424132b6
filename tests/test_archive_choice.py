import os
import shlex
import shutil
from types import SimpleNamespace

import psutil
import pytest

from retain.archive import volumes
from world import ANYWHERE, WINDOWS, linux, retain


def test_the_same_volume_is_refused_with_the_true_saving_and_a_command_that_frees_space(claude, home):
    claude.session(40, "words " * 20_000)
    error = retain("apply", "--archive", home / "a b", "--allow-volatile", "--yes", code=1).err
    assert "would free 0 B" in error
    assert not (home / "a b").exists()
    assert retain(*shlex.split(error.splitlines()[-1])[1:], "--yes", "--json").json["freed_bytes"] > 100_000


def test_a_plain_move_on_one_volume_frees_nothing(claude, archive):
    claude.session(40)
    assert retain("plan", "--json").json["freed_bytes"] == 0
    assert retain("apply", "--yes", "--json").json["freed_bytes"] == 0


def test_a_second_volume_frees_all_but_hard_linked_files(claude, home, ram_disk):
    id = claude.session(40)
    if not WINDOWS:  # where only a driver can say so
        assert "RAM disk" in retain("init", "--archive", ram_disk / "a", "--yes", code=1).err
    retain("init", "--archive", ram_disk / "a", "--allow-volatile", "--yes")
    os.link(claude / f"file-history/{id}/0a1b@v1", home / "backup")
    planned = retain("plan", "--json").json
    assert planned["freed_bytes"] == planned["bytes"] - len("before the edit")
    assert retain("apply", "--yes", "--json").json["freed_bytes"] == planned["freed_bytes"]


def test_an_archive_inside_the_claude_folder_or_a_store_is_refused(claude, home):
    (home / "notes").mkdir()
    claude.settings(autoMemoryDirectory=str(home / "notes"))
    for place in (claude / "archive", home / "notes/archive"):
        assert "is inside" in retain("init", "--archive", place, *ANYWHERE, "--yes", code=1).err
        assert not place.exists()


@pytest.mark.parametrize("command", [["plan"], ["apply", "--yes"], ["undo", "--yes"], ["init", "--yes"]])
@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_configured_archive_that_is_missing_is_never_made_again(claude, archive, command, mount_point_stays):
    claude.session(40)
    shutil.rmtree(archive)
    if mount_point_stays:
        archive.mkdir()
    assert "Connect the drive" in retain(*command, code=10).err
    assert not list(archive.glob("*"))


def test_the_parent_of_a_new_archive_must_exist(claude, home):
    retain("init", "--archive", home / "unplugged/archive", *ANYWHERE, "--yes", code=10)
    assert not (home / "unplugged").exists()


def test_an_archive_without_room_is_refused(claude, archive, monkeypatch):
    claude.session(40)
    monkeypatch.setattr(psutil, "disk_usage", lambda path: SimpleNamespace(total=10**9, free=100))
    assert "has 100 B free" in retain("apply", "--yes", code=1).err


def volume(device, kind, number, total=100, free=50):
    return volumes.Volume("/m", device, kind, "rw", number, total, free)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (volume("/dev/sda2", "btrfs", 1), volume("/dev/sda2", "btrfs", 2), True),
        (volume("/dev/disk3s5", "apfs", 1), volume("/dev/disk3s7", "apfs", 2), True),
        (volume("/dev/disk3s5", "apfs", 1), volume("/dev/disk30s1", "apfs", 2), False),
        (volume("tank/home", "zfs", 1), volume("tank/old", "zfs", 2), True),
        (volume("overlay", "overlay", 1), volume("/dev/sda1", "ext4", 2), True),
        (volume("overlay", "overlay", 1), volume("/dev/sdb1", "ext4", 2, total=900), False),
        (volume("/dev/sda1", "ext4", 1), volume("/dev/sdb1", "ext4", 2), False),
    ],
)
def test_device_ids_alone_do_not_make_two_volumes(one, other, same):
    assert volumes.same(one, other) is same


@linux
def test_an_archive_whose_path_is_not_utf8_is_refused(claude, home):
    assert "not UTF-8" in retain("init", "--archive", home / os.fsdecode(b"\xff"), *ANYWHERE, "--yes", code=1).err
