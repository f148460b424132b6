"""Which physical disks lie under a device, as far as the system tells."""

import os
import plistlib
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

_BLOCK_DEVICES = "/sys/class/block"
# Linux devices whose bytes are kept somewhere else, such as `loop0` in a file or `nbd0` on a server.
_STANDS_FOR_ANOTHER = re.compile(r"(loop|nbd|zd)\d")
_IOCTL_STORAGE_GET_DEVICE_NUMBER = 0x2D1080
_IOCTL_STORAGE_QUERY_PROPERTY = 0x2D1400  # a question of zeros asks for the STORAGE_DEVICE_DESCRIPTOR
_BUS_TYPE_WORD = 7
_EXTERNAL_BUSES = (4, 7, 12)  # FireWire, USB and SD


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


def is_removable(device: str) -> bool:
    """Whether it is a stick, a card, or a disk at the end of a cable. False if that is not known."""
    if sys.platform == "win32":
        answer = _ask_windows(device, _IOCTL_STORAGE_QUERY_PROPERTY, question_words=3, answer_words=256)
        return bool(answer) and answer[_BUS_TYPE_WORD] in _EXTERNAL_BUSES
    if sys.platform == "darwin":
        facts = _diskutil(device) if device.startswith("/dev/") else {}
        return bool(facts.get("RemovableMediaOrExternalDevice") or facts.get("Ejectable"))
    for name in under(device):
        entry = Path(os.path.realpath(f"{_BLOCK_DEVICES}/{name}"))
        with suppress(OSError):
            if "/usb" in str(entry) or (entry / "removable").read_text().strip() == "1":
                return True
            if (entry / "device/type").read_text().strip() == "SD":
                return True
    return False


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
    # The device's type, its number, and the partition's number.
    answer = _ask_windows(device, _IOCTL_STORAGE_GET_DEVICE_NUMBER, question_words=0, answer_words=3)
    return {f"{answer[0]}:{answer[1]}"} if answer else set()


def _ask_windows(device: str, request: int, *, question_words: int, answer_words: int) -> list[int]:
    """The answer of a drive's driver, in words of 32 bits. It is empty if there is none."""
    if sys.platform != "win32" or not re.match(r"[A-Za-z]:", device):
        return []
    import _winapi
    import ctypes
    from ctypes import wintypes

    share_read_and_write = 3
    try:
        # With no access asked for, any user may open a drive, and ask about it.
        handle = _winapi.CreateFile(rf"\\.\{device[:2]}", 0, share_read_and_write, 0, _winapi.OPEN_EXISTING, 0, 0)
    except OSError:
        return []
    question, answer = (wintypes.DWORD * question_words)(), (wintypes.DWORD * answer_words)()
    answered = ctypes.windll.kernel32.DeviceIoControl(
        wintypes.HANDLE(handle),
        request,
        question if question_words else None,
        ctypes.sizeof(question),
        answer,
        ctypes.sizeof(answer),
        ctypes.byref(wintypes.DWORD()),
        None,
    )
    _winapi.CloseHandle(handle)
    return list(answer) if answered else []
