"""Commands that the user can paste."""

import re
import shlex
import sys

from retain import fs


def quote(word: fs.AnyPath) -> str:
    text = fs.plain(word)
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w:./\\+=-]+", text):
        return text
    # Double quotes suit both cmd and PowerShell, but each expands its own characters in them.
    return "'" + text.replace("'", "''") + "'" if re.search(r'[$`%"]', text) else f'"{text}"'


def command(*words: fs.AnyPath) -> str:
    return " ".join(map(quote, words))
