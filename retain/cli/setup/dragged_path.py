"""A path as a terminal writes it, when a folder is dragged into it or pasted."""

import os
import re
import shlex
from contextlib import suppress
from urllib.parse import unquote

# PowerShell's form, as in `& 'D:\Ann''s drive'`.
_CALL = re.compile(r"&\s*(?P<quoted>['\"].*)")
# The start of a Windows path: `D:` or `\\server`.
_WINDOWS = re.compile(r"['\"]?(?:[A-Za-z]:|\\\\|~\\)")
# Some terminals on Linux give an address, as in `file:///media/My%20Disk`.
_ADDRESS = re.compile(r"file://(?:localhost)?(?P<path>/(?![A-Za-z]:).*)")
# A terminal puts a space after what was dragged, and the user may type on, as in `/Volumes/Disk /archive`.
_GAP = re.compile(r"(?<!\\) +(?=/[^'\"]*\Z)")


def plain(typed: str) -> str:
    text = typed.strip()
    if call := _CALL.fullmatch(text):
        return _without_windows_quotes(call["quoted"])
    if address := _ADDRESS.fullmatch(text):
        return unquote(_GAP.sub("", address["path"]), errors="surrogateescape")
    if _WINDOWS.match(text):
        return _without_windows_quotes(text)
    if os.path.isabs(text) and os.path.lexists(text):  # some terminals escape nothing
        return text
    return _without_posix_quotes(_GAP.sub("", text))


def _without_windows_quotes(text: str) -> str:
    """A backslash is no escape here."""
    if len(text) > 1 and text[0] == text[-1] == "'":
        return text[1:-1].replace("'\\''", "'").replace("''", "'")  # as Git Bash and PowerShell write a quote
    return text.replace('"', "")  # no name there can hold one


def _without_posix_quotes(text: str) -> str:
    if not text.startswith(("'", '"')):
        # Bare spaces and quotes belong to the name, as in `/Volumes/My\ Disk/Ann's archive`. A last backslash
        # stood before a space that was trimmed.
        return re.sub(r"\\(.?)", lambda escape: escape[1] or " ", text)
    with suppress(ValueError):
        return " ".join(shlex.split(text))
    return text.strip("'\"")
