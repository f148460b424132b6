"""What kind of place a volume is, from mount tables and device trees as the systems give them."""

import os
import plistlib
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from retain.archive import volumes
from world import linux


def volume(device, kind="ext4", mount=None):
    return volumes.Volume(mount or f"/mnt/{device}", device, kind, "rw", 0, 100, 50)


@pytest.fixture
def block_devices(tmp_path, monkeypatch):
    """Two disks. The first has a plain partition, and an encrypted one."""
    listed = tmp_path / "class"
    listed.mkdir()
    for path in ("sdx", "sdx/sdx1", "sdx/sdx2", "sdy", "sdy/sdy1", "dm-90", "loop90"):
        entry = tmp_path / "devices" / path
        (entry / "slaves").mkdir(parents=True)
        if "/" in path:
            (entry / "partition").touch()
        os.symlink(entry, listed / entry.name)
    (listed / "dm-90/slaves/sdx2").touch()
    monkeypatch.setattr(volumes, "_BLOCK_DEVICES", str(listed))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [])
    monkeypatch.setattr(volumes.platform, "release", lambda: "6.8.0-45-generic")


@linux
@pytest.mark.parametrize(
    ("other", "answer"),
    [
        (volume("/dev/sdx1"), False),
        (volume("/dev/sdx2"), False),
        (volume("/dev/dm-90"), False),
        (volume("tmpfs", "tmpfs"), False),
        (volume("/dev/sdy1"), True),
        (volume("//nas/share", "cifs"), True),
        (volume("ann@nas:backup", "fuse.sshfs"), True),
        (volume("", "", mount="\\\\nas\\share\\"), True),
        (volume("//localhost/share", "cifs"), None),
        (volume("/dev/loop90"), None),
        (volume("tank/old", "zfs"), None),
        (volume("drive:", "fuse.rclone"), None),
    ],
)
def test_a_second_volume_is_not_always_a_second_disk(block_devices, other, answer):
    assert volumes.on_another_disk(volume("/dev/sdx1"), other) is answer
    assert volumes.on_another_disk(other, volume("/dev/sdx1")) is answer


@pytest.mark.parametrize(
    ("facts", "answer"),
    [
        ({"ParentWholeDisk": "disk0"}, False),
        ({"ParentWholeDisk": "disk5", "APFSPhysicalStores": [{"APFSPhysicalStore": "disk0s4"}]}, False),
        ({"ParentWholeDisk": "disk5", "APFSPhysicalStores": [{"APFSPhysicalStore": "disk4s2"}]}, True),
        ({"ParentWholeDisk": "disk5", "BusProtocol": "Disk Image"}, None),
        ({"Error": True}, None),
    ],
)
def test_the_disk_under_a_volume_of_a_mac(monkeypatch, facts, answer):
    internal = {"ParentWholeDisk": "disk3", "APFSPhysicalStores": [{"APFSPhysicalStore": "disk0s2"}]}
    answers = {"/dev/disk3s5": internal, "/dev/disk5s1": facts}
    monkeypatch.setattr(volumes, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(
        subprocess, "run", lambda words, **_: SimpleNamespace(stdout=plistlib.dumps(answers[words[-1]]))
    )
    assert volumes.on_another_disk(volume("/dev/disk3s5", "apfs"), volume("/dev/disk5s1", "apfs")) is answer


@pytest.mark.parametrize(
    ("device", "kind", "write_back"),
    [
        ("drive:backup", "fuse.rclone", True),
        ("X:\\", "fuse-rclone", True),
        ("drive:backup", "macfuse", True),
        (":local:/backup", "macfuse", True),
        ("localhost:/", "nfs", True),
        ("fuse-t:/backup", "nfs", True),
        ("https://dav.example.org/", "fuse", True),
        ("pCloud.fs", "fuse", True),
        ("onedriver", "fuse.onedriver", True),
        ("ann@nas:backup", "macfuse", False),
        ("nas:/export", "nfs4", False),
        ("//nas/rclone", "cifs", False),
        ("/dev/sdb1", "fuseblk", False),
        ("/dev/mapper/rclone", "ext4", False),
    ],
)
def test_which_mounts_have_a_write_back_cache(device, kind, write_back):
    assert volume(device, kind).write_back is write_back


@linux
def test_a_stick_or_a_disk_on_usb_is_removable(block_devices, tmp_path):
    (tmp_path / "devices/sdx/removable").write_text("0\n"), (tmp_path / "devices/sdy/removable").write_text("1\n")
    (tmp_path / "devices/usb2/sdz").mkdir(parents=True)
    (tmp_path / "class/sdz").symlink_to(tmp_path / "devices/usb2/sdz")
    assert [volume(f"/dev/{name}").is_removable for name in ("sdx1", "sdy1", "sdz")] == [False, True, True]
    assert [volume("/dev/sdy1", kind).keeps_owners for kind in ("ext4", "exfat", "vfat")] == [True, False, False]
