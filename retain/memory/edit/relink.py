"""Keeping Markdown links true when a note moves."""

import posixpath
import re
from urllib.parse import unquote

from retain.memory.edit import entry_format
from retain.memory.index import pointers
from retain.memory.notes.resolve import Names

_TARGET = re.compile(
    r"`[^`]*`|(?P<open>\]\(\s*<?|^\s*\[[^\]^]+\]:\s+(?=\S+\s*(?:$|[\"'(])))(?P<path>(?<=<)[^>#]+|[^\s()<>#]+)"
)
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|/|~")


def relinked(text: str, names: Names, moved: dict[str, str], source: str, target: str | None = None) -> str:
    """The text of the file `source`, once it is `target` and the `moved` notes have their new names."""
    was, now = posixpath.dirname(source), posixpath.dirname(target or source)

    def one(match: re.Match[str]) -> str:
        if not match["path"] or _ELSEWHERE.match(match["path"]):
            return match[0]
        written = unquote(match["path"])
        inside = names.inside(written, was)
        place = (inside and names.file(inside)) or posixpath.normpath(posixpath.join(was, written))
        if not re.search(r"/|\.\w+$", written) or (place not in moved and was == now):  # `handlers[a](b)` is code
            return match[0]
        above = "/_" * (1 + place.count("../"))  # so that a link may leave the store
        return match["open"] + entry_format.link_to(
            posixpath.relpath(f"{above}/{moved.get(place, place)}", f"{above}/{now}")
        )

    lines = text.split("\n")
    for number, _ in pointers.prose_lines(text) if "](" in text or "]: " in text else ():
        lines[number - 1] = _TARGET.sub(one, lines[number - 1])
    return "\n".join(lines)
