"""Allow-lists in gitignore syntax, compiled into one expression so that a path is matched once."""

import re
from collections.abc import Iterable

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

_END = "\0"  # no path holds one
_SESSION, _HEX = "\1", "\2"
_MOST_WILDCARDS = 8


def check(pattern: str, session_id: str) -> None:
    """Raises ValueError for a pattern that would not do what it seems to."""
    if not pattern.strip("/ ") or pattern.startswith(("!", "#", "~")) or {".", ".."} & set(pattern.split("/")):
        raise ValueError(f"the pattern '{pattern}' is not a path below the folder. To exclude, add a knowledge rule")
    if re.search(r"\\[^*?\[\] ]", pattern):
        raise ValueError(f"the pattern '{pattern}' must use / between folders, on every system")
    if re.search(r"\{(?!session\}|hex\})", pattern) or pattern.count("{session}") > 1:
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
    pattern = re.sub(r"(/|(?:^|/)\*\*)$", "/**/*", pattern.strip())
    return "/" + pattern.lstrip("/") + _END


class Matcher:
    """Finds the first rule that names a path. An exact one is anchored and heeds case; a broad one errs to a match."""

    def __init__(self, rules: Iterable[tuple[str, Iterable[str]]], session_id: str, *, exact: bool) -> None:
        self._end = _END if exact else ""
        self._groups: dict[str | None, tuple[str, str | None]] = {}
        parts = []
        for number, (name, pattern) in enumerate((name, pattern) for name, listed in rules for pattern in listed):
            expression = _expression(_exact(pattern) if exact else pattern, f"(?P<s{number}>{session_id})")
            parts.append(f"(?P<r{number}>{expression})")
            self._groups[f"r{number}"] = (name, f"s{number}" if "{session}" in pattern else None)
        self._match = re.compile("|".join(parts) or "(?!)", re.DOTALL | (0 if exact else re.IGNORECASE)).match

    def find(self, path: str) -> tuple[str, str | None] | None:
        """The rule's name, and the session id in the path."""
        match = self._match(path + self._end)
        if not match:
            return None
        name, group = self._groups[match.lastgroup]
        return name, match[group].lower() if group else None
