"""Joining two edits of the same text, line by line."""

from collections.abc import Callable
from typing import NamedTuple

from retain.base.line_diff import LineMatcher

Lines = list[str]
# Given a stretch as it was and as each of the two edits left it, this returns the lines to keep.
Arbiter = Callable[[Lines, Lines, Lines], Lines]


class _Hunk(NamedTuple):
    """The original's lines from `start` up to `end` became `lines`."""

    start: int
    end: int
    lines: Lines
    is_first: bool  # whether it belongs to the first edit


def merge(original: Lines, first: Lines, second: Lines, arbiter: Arbiter) -> Lines:
    """The original with both edits. Where they changed the same lines in different ways, the arbiter decides."""
    hunks = sorted([*_hunks(original, first, is_first=True), *_hunks(original, second, is_first=False)])
    result: Lines = []
    position = 0
    for group in _overlapping(hunks):
        start, end = group[0].start, max(hunk.end for hunk in group)
        result += original[position:start]
        position = end
        only_deletes = not any(hunk.lines for hunk in group)
        if len(group) == 1 or only_deletes:
            result += group[0].lines
            continue
        by_first = _applied(original, start, end, [hunk for hunk in group if hunk.is_first])
        by_second = _applied(original, start, end, [hunk for hunk in group if not hunk.is_first])
        result += by_first if by_first == by_second else arbiter(original[start:end], by_first, by_second)
    return result + original[position:]


def _hunks(original: Lines, edited: Lines, *, is_first: bool) -> list[_Hunk]:
    return [
        _Hunk(start, end, edited[new_start:new_end], is_first)
        for kind, start, end, new_start, new_end in LineMatcher(original, edited).get_opcodes()
        if kind != "equal"
    ]


def _overlapping(hunks: list[_Hunk]) -> list[list[_Hunk]]:
    """Hunks that merely touch stay apart. Two insertions at one place belong together."""
    groups: list[list[_Hunk]] = []
    end = -1
    for hunk in hunks:
        inserts_at_the_same_place = bool(groups) and groups[-1][-1].start == hunk.end
        if hunk.start < end or inserts_at_the_same_place:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
        end = max(end, hunk.end)
    return groups


def _applied(original: Lines, start: int, end: int, hunks: list[_Hunk]) -> Lines:
    result: Lines = []
    for hunk in hunks:
        result += original[start : hunk.start] + hunk.lines
        start = hunk.end
    return result + original[start:end]
