"""Allow-lists in gitignore syntax, compiled into one expression so that a path is matched once."""

import re
from collections.abc import Iterable

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

_END = "\0"  # no path holds one
# Stand-ins for `{session}` and `{hex}`, which pass through pathspec as they are.
_SESSION, _HEX = "\1", "\2"
_MOST_WILDCARDS = 8  # each `*` or `**` multiplies the time that a match can take
# A backslash that escapes nothing, as in `logs\old`.
_SEPARATING_BACKSLASH = re.compile(r"\\[^*?\[\] ]")
# A brace that opens neither `{session}` nor `{hex}`, as in `*.{log,txt}`.
_OTHER_BRACE = re.compile(r"\{(?!session\}|hex\})")
# The end of a pattern that names all in a folder: `logs/`, `logs/**` or `**`.
_FOLDER_END = re.compile(r"(/|(?:^|/)\*\*)$")


def check(pattern: str, session_id: str) -> None:
    """Raises ValueError for a pattern that would not do what it seems to."""
    has_dots = bool({".", ".."} & set(pattern.split("/")))
    if not pattern.strip("/ ") or pattern.startswith(("!", "#", "~")) or has_dots:
        raise ValueError(f"the pattern '{pattern}' is not a path below the folder. To exclude, add a knowledge rule")
    if _SEPARATING_BACKSLASH.search(pattern):
        raise ValueError(f"the pattern '{pattern}' must use / between folders, on every system")
    if _OTHER_BRACE.search(pattern) or pattern.count("{session}") > 1:
        raise ValueError(f"the pattern '{pattern}' may hold {{session}} once, and {{hex}}, but no other braces")
    if len(re.findall(r"\*+", pattern)) > _MOST_WILDCARDS:
        raise ValueError(f"the pattern '{pattern}' has over {_MOST_WILDCARDS} wildcards")
    try:
        if re.compile(session_id).groups:
            raise ValueError("`session_id` may have only groups of the form (?:...)")
    except re.error as error:
        raise ValueError(f"`session_id` is not a regular expression: {error}") from None
    _expression(pattern, session_id)


def _expression(pattern: str, session: str) -> str:
    marked = pattern.replace("{session}", _SESSION).replace("{hex}", _HEX)
    expression, _ = GitIgnoreBasicPattern.pattern_to_regex(marked)
    if expression is None:
        raise ValueError(f"the pattern '{pattern}' is not valid")
    anchored: str = expression if expression.startswith("^") else ".*?" + expression
    return anchored.replace(_SESSION, session).replace(_HEX, "[0-9a-fA-F]{6,}")


def _exact(pattern: str) -> str:
    """In gitignore, `a.log` also names all that is in a folder `a.log`, at any depth. A byproduct rule must not."""
    pattern = _FOLDER_END.sub("/**/*", pattern.strip())
    return "/" + pattern.lstrip("/") + _END


class Matcher:
    """Finds the first rule that names a path. An exact one is anchored and heeds case; a broad one errs to a match."""

    def __init__(self, rules: Iterable[tuple[str, Iterable[str]]], session_id: str, *, exact: bool) -> None:
        self._end = _END if exact else ""
        # By the name of each pattern's group: its rule, and the name of the group that holds the session id.
        self._groups: dict[str | None, tuple[str, str | None]] = {}
        parts = []
        patterns = [(name, pattern) for name, listed in rules for pattern in listed]
        for number, (name, pattern) in enumerate(patterns):
            expression = _expression(_exact(pattern) if exact else pattern, f"(?P<s{number}>{session_id})")
            parts.append(f"(?P<r{number}>{expression})")
            self._groups[f"r{number}"] = (name, f"s{number}" if "{session}" in pattern else None)
        matches_nothing = "(?!)"
        flags = re.DOTALL if exact else re.DOTALL | re.IGNORECASE
        self._match = re.compile("|".join(parts) or matches_nothing, flags).match

    def find(self, path: str) -> tuple[str, str | None] | None:
        """The rule's name, and the session id in the path."""
        match = self._match(path + self._end)
        if not match:
            return None
        name, group = self._groups[match.lastgroup]
        return name, match[group].lower() if group else None
