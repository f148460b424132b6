"""Large tool output, which the client keeps in a file and names in the transcript by its absolute path.

A fork copies its parent's messages, so it goes on naming the files in its parent's folder.
"""

import re

from retain.system import fs

_FOLDER = "tool-results"
_MARK = _FOLDER.encode()
# What comes before the mark in `/home/ann/.claude/projects/P/S/tool-results/a.txt`. JSON doubles a backslash.
_BEFORE = re.compile(rb"[/\\]projects[/\\]+[^/\\]+[/\\]+(?P<session>[\w-]+)[/\\]+\Z")
_AFTER = re.compile(rb"[/\\]+[^/\\\s\"]")
_REACH = 512  # bytes on each side of the mark; a project folder's name has up to 255
_BLOCK = fs.MIB


def is_one(path: str) -> bool:
    return f"/{_FOLDER}/" in path


def sessions_named_in(transcript: str) -> set[str]:
    """The sessions whose tool results a transcript names. It is searched block by block, and not parsed."""
    sessions = set()
    with fs.open_regular(transcript, follow=False) as file:
        data = b""
        while block := file.read(_BLOCK):
            data = data[-2 * _REACH :] + block  # a path may lie across two blocks
            at = data.find(_MARK)
            while at >= 0:
                end = at + len(_MARK)
                before = _BEFORE.search(data[max(0, at - _REACH) : at])
                if before and _AFTER.match(data, end):
                    sessions.add(before["session"].decode().lower())
                at = data.find(_MARK, end)
    return sessions
