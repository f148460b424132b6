"""Which physical disks lie under a device, as far as the system tells."""

import os
import plistlib
import re
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

_BLOCK_DEVICES = "/sys/class/block"
# Linux devices whose bytes are kept somewhere else, such as `loop0` in a file or `nbd0` on a server.
_STANDS_FOR_ANOTHER = re.compile(r"(loop|nbd|zd)\d")
_IOCTL_STORAGE_GET_DEVICE_NUMBER = 0x2D1080


def under(device: str) -> set[str]:
    """The names of the disks, such as `sda` for `/dev/sda2`. The set is empty if they are not known."""
    if sys.platform == "win32":
        return _on_windows(device)
    if not device.startswith("/dev/"):
        return set()
    if sys.platform == "darwin":
        return _on_mac(device)
    # `/dev/mapper/home` is a link to `/dev/dm-0`.
    return _on_linux(os.path.basename(os.path.realpath(device)))


def _on_linux(name: str) -> set[str]:
    entry = Path(os.path.realpath(f"{_BLOCK_DEVICES}/{name}"))
    if not entry.is_dir() or _STANDS_FOR_ANOTHER.match(name):
        return set()
    if (entry / "partition").exists():
        return _on_linux(entry.parent.name)
    # An encrypted, logical or RAID volume lists the devices that it is made of.
    parts = [_on_linux(part.name) for part in entry.glob("slaves/*")]
    if not parts:
        return {name}
    return set().union(*parts) if all(parts) else set()


def _on_mac(device: str) -> set[str]:
    facts = _diskutil(device)
    if facts.get("BusProtocol") == "Disk Image":
        return set()
    # An APFS container has a disk number of its own, and names the partitions that it is made of.
    partitions = [store.get("APFSPhysicalStore", "") for store in facts.get("APFSPhysicalStores", [])]
    names = " ".join(partitions) or facts.get("ParentWholeDisk", "")
    return set(re.findall(r"disk\d+", names))  # `disk0s2` is on `disk0`


def _diskutil(device: str) -> dict[str, Any]:
    try:
        done = subprocess.run(["/usr/sbin/diskutil", "info", "-plist", device], capture_output=True, timeout=5)
        return dict(plistlib.loads(done.stdout))
    except (OSError, ValueError, ExpatError, subprocess.TimeoutExpired):
        return {}


def _on_windows(device: str) -> set[str]:
    if sys.platform != "win32" or not re.match(r"[A-Za-z]:", device):
        return set()
    import _winapi
    import ctypes
    from ctypes import wintypes

    share_read_and_write = 3
    try:
        # With no access asked for, any user may open a drive, and ask about it.
        handle = _winapi.CreateFile(rf"\\.\{device[:2]}", 0, share_read_and_write, 0, _winapi.OPEN_EXISTING, 0, 0)
    except OSError:
        return set()
    answer = (wintypes.DWORD * 3)()  # the device's type, its number, and the partition's number
    answered = ctypes.windll.kernel32.DeviceIoControl(
        wintypes.HANDLE(handle),
        _IOCTL_STORAGE_GET_DEVICE_NUMBER,
        None,
        0,
        answer,
        ctypes.sizeof(answer),
        ctypes.byref(wintypes.DWORD()),
        None,
    )
    _winapi.CloseHandle(handle)
    return {f"{answer[0]}:{answer[1]}"} if answered else set()
