"""Which volume holds a path, and whether two paths draw on the same space."""

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import psutil

from retain.system import fs

_IN_MEMORY = {"tmpfs", "ramfs", "devtmpfs"}
# A mount point of the system's own, such as `/boot/efi` or `/var/lib/docker`.
_NOT_FOR_DATA = re.compile(r"/(boot|efi|snap|proc|sys|dev|etc|System|private/var/vm|var/lib)(/|$)")
_UNFIT = {"ro", "readonly", "cdrom", "dontbrowse"}  # the last marks a volume of macOS's own
# The device of a RAM disk, such as `/dev/ram0` or `/dev/zram1`.
_RAM_DEVICE = re.compile(r"/dev/z?ram\d")
# A device that stores data: `/dev/sdb1`, `//nas/share`, `D:` or `nas:/export`.
_STORAGE_DEVICE = re.compile(r"/dev/|//|[A-Za-z]:|[\w.-]+:/")


class Volume(NamedTuple):
    mount: str
    device: str
    kind: str
    options: str
    number: int  # st_dev
    total: int
    free: int

    @property
    def identity(self) -> int | str:
        return self.number or self.mount  # on Windows, any share may report 0

    @property
    def volatile(self) -> bool:
        return self.kind in _IN_MEMORY or bool(_RAM_DEVICE.match(self.device)) or "ramdisk" in self.options

    @property
    def pool(self) -> str | None:
        """What the space comes from. Subvolumes, APFS volumes and ZFS datasets have own ids and shared space."""
        if self.kind == "zfs":
            return "zfs:" + self.device.partition("/")[0]
        container = re.match(r"/dev/disk\d+", self.device)  # `/dev/disk3s5` is in `/dev/disk3`
        if self.kind == "apfs" and container:
            return container[0]
        return self.device if self.device.startswith("/dev/") and self.device != "/dev/fuse" else None


def of(path: Path) -> Volume:
    """The volume that holds a path, or would hold it."""
    place = fs.real(path)
    place = next((folder for folder in (place, *place.parents) if os.path.exists(fs.extended(folder))), place)
    # Of two mounts on one folder, the later one is on top.
    table = psutil.disk_partitions(all=True)[::-1]
    mounts = [mount for mount in table if place.is_relative_to(mount.mountpoint)]
    mount = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    # On macOS, a folder such as /Users seems to be on the system's volume, and is on the data volume.
    if sys.platform == "darwin" and mount and mount.mountpoint == "/" and os.path.exists(f"{fs.MAC_DATA}{place}"):
        mount = next((data for data in table if data.mountpoint == fs.MAC_DATA), mount)
    usage = psutil.disk_usage(str(fs.extended(place)))
    facts = (mount.mountpoint, mount.device, mount.fstype.lower(), mount.opts) if mount else (place.anchor, "", "", "")
    volume = Volume(*facts, os.stat(fs.extended(place)).st_dev, usage.total, usage.free)
    # An overlay writes to the folder that its options name, as in `upperdir=/var/changes`.
    upper = re.search(r"upperdir=([^,]+)", volume.options) if volume.kind == "overlay" else None
    if upper and os.path.isdir(upper[1]) and not Path(upper[1]).is_relative_to(volume.mount):
        return of(Path(upper[1]))
    return volume


def same(one: Volume, other: Volume) -> bool:
    if one.identity == other.identity or (one.pool is not None and one.pool == other.pool):
        return True
    # In a container an overlay's own disk is hidden, but the overlay reports that disk's figures.
    stacked = {"overlay", "ecryptfs", "fuse.bindfs", "fuse.fuse-overlayfs"} & {one.kind, other.kind}
    return bool(stacked) and one.total == other.total and abs(one.free - other.free) < one.total / 100


def others(source: Volume) -> list[Volume]:
    """Mounted volumes that could hold an archive, roomiest first."""
    found: dict[int | str, Volume] = {}
    for mount in psutil.disk_partitions(all=True):
        is_storage = _STORAGE_DEVICE.match(mount.device) or mount.fstype == "zfs"
        if not is_storage or _NOT_FOR_DATA.match(mount.mountpoint) or _UNFIT & set(mount.opts.split(",")):
            continue
        try:
            volume = of(Path(mount.mountpoint))
        except OSError:  # a card reader with no card
            continue
        if os.path.isdir(mount.mountpoint) and volume.free and not volume.volatile and not same(volume, source):
            found.setdefault(volume.identity, volume)
    return sorted(found.values(), key=lambda volume: -volume.free)
