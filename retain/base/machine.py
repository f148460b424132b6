"""Which machine and which user this is."""

import getpass
import hashlib
import os
import socket
import sys
from pathlib import Path


def system_id() -> str:
    """Linux's machine id, or nothing."""
    try:
        return Path("/etc/machine-id").read_text(encoding="ascii").strip()
    except (OSError, ValueError):
        return ""


def machine_id() -> str:
    """A short, stable name that tells apart the machines that share an archive."""
    if sys.platform == "darwin":  # the host name changes with the network there
        import ctypes

        identity = ctypes.create_string_buffer(16)
        if ctypes.CDLL(None).gethostuuid(identity, (ctypes.c_long * 2)(5, 0)) == 0:
            return hashlib.sha256(identity.raw).hexdigest()[:8]
    return hashlib.sha256(os.fsencode(system_id() + socket.gethostname())).hexdigest()[:8]


def user_at_host() -> str:
    try:
        user = getpass.getuser()
    except (OSError, KeyError, ImportError):  # a container's user may have no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"
