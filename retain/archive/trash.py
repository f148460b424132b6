"""The system trash, and when it cannot be relied on."""

import os
import sys
from pathlib import Path

from retain.archive.volumes import Volume
from retain.base import fs

# The file systems of local drives, on which a trash can be relied on.
_LOCAL = {"apfs", "bcachefs", "btrfs", "ecryptfs", "exfat", "ext2", "ext3", "ext4", "f2fs", "fuseblk", "hfs", "msdos",
          "ntfs", "ntfs3", "overlay", "tmpfs", "vfat", "xfs", "zfs"}  # fmt: skip
_LONGEST_IN_BIN = 180  # below the run's folder; the bin's own prefix takes the rest of 260
_SAFE_SHARE_OF_BIN = 0.9  # Windows deletes for good what does not fit, so leave a margin


def why_not_trashable(volume: Volume, size: int, longest_path: int) -> str | None:
    """Why these bytes might be deleted for good, and not put in a trash."""
    if sys.platform != "win32":
        return None if volume.kind in _LOCAL else f"a {volume.kind or 'network'} volume may have no trash"
    if "fixed" not in volume.options.split(",") or volume.kind != "ntfs":
        return "Windows is sure to keep a Recycle Bin only on a fixed NTFS drive"
    if longest_path > _LONGEST_IN_BIN:
        return "a path is too long for the Recycle Bin"
    capacity = _bin_capacity(volume.mount)
    if capacity is None:
        return "the drive's Recycle Bin is turned off, or its size is not known"
    return "the runs may not fit in the Recycle Bin" if size > capacity * _SAFE_SHARE_OF_BIN else None


def _bin_capacity(mount: str) -> int | None:
    if sys.platform != "win32":
        return None
    import ctypes
    import winreg

    def value(root: int, key: str, name: str) -> int | None:
        try:
            with winreg.OpenKey(root, rf"Software\Microsoft\Windows\CurrentVersion\{key}") as opened:
                return int(winreg.QueryValueEx(opened, name)[0])
        except (OSError, ValueError):
            return None

    roots = (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE)
    if any(value(root, r"Policies\Explorer", name) for root in roots for name in ("NoRecycleFiles", "RecycleBinSize")):
        return None
    name = ctypes.create_unicode_buffer(64)
    if not ctypes.windll.kernel32.GetVolumeNameForVolumeMountPointW(mount, name, len(name)):
        return None
    key = "Explorer\\BitBucket\\Volume\\" + name.value.rstrip("\\").rpartition("Volume")[2]
    megabytes = value(winreg.HKEY_CURRENT_USER, key, "MaxCapacity")
    return megabytes * fs.MIB if megabytes and value(winreg.HKEY_CURRENT_USER, key, "NukeOnDelete") == 0 else None


def send(folder: Path) -> None:
    from send2trash import send2trash

    send2trash(fs.plain(folder))
    if os.path.lexists(folder):
        raise OSError("the trash did not take it")
