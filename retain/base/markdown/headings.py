"""Telling a heading from other lines."""

import re

# "## Deploy", also after a byte-order mark. "#hashtag" is no heading.
_HEADING = re.compile(r"\ufeff?(#{1,6})\s")


def level(line: str) -> int:
    """2 for "## Deploy", and 0 for a line that is no heading."""
    heading = _HEADING.match(line)
    return len(heading[1]) if heading else 0


def is_heading(line: str) -> bool:
    return level(line) > 0
