"""The form of a session's id, and its short form for people."""

UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_UUID_VERSION = 14  # the position of that digit


def short(id: str) -> str:
    """Enough of an id to name its session in a command. One of version 7 begins with the time, and needs more."""
    return id[:13] if id[_UUID_VERSION : _UUID_VERSION + 1] == "7" else id[:8]
