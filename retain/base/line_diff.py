"""Comparing and merging versions of a text line by line, quickly even if it is long and was changed in many places."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import Match, SequenceMatcher
from typing import NamedTuple

_LONGEST_STRETCH = 500  # lines; difflib compares as many in a few milliseconds, and 40,000 in minutes


Lines = list[str]
# Given a stretch as it was and as each of the two edits left it, this returns the lines to keep.
Arbiter = Callable[[Lines, Lines, Lines], Lines]


class _Anchor(NamedTuple):
    """The positions of a line that stands exactly once in each version."""

    old: int
    new: int


class LineMatcher(SequenceMatcher[str]):
    """difflib searches all that is left of the text after each change. This first cuts it into short stretches."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old_length = len(old)
        self._anchors = _most_in_order(_anchors(old, new))

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        """difflib keeps this match and asks again on either side of it. A long stretch is cut at its middle anchor."""
        end = self._old_length if ahi is None else ahi
        first, after_last = (bisect_left(self._anchors, edge, key=lambda anchor: anchor.old) for edge in (alo, end))
        if end - alo <= _LONGEST_STRETCH or first == after_last:
            return super().find_longest_match(alo, ahi, blo, bhi)
        middle = self._anchors[(first + after_last) // 2]
        return Match(middle.old, middle.new, size=1)


def hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """The lines of a unified diff below its two file names, with one line of context."""
    for changes in LineMatcher(old, new).get_grouped_opcodes(1):
        _, old_start, _, new_start, _ = changes[0]
        _, _, old_end, _, new_end = changes[-1]
        yield f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@"
        for kind, old_start, old_end, new_start, new_end in changes:
            if kind == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def marked_lines(old: list[str], new: list[str]) -> Iterator[str]:
    """Every line of a short text, each behind a `-`, a `+` or a space."""
    for kind, old_start, old_end, new_start, new_end in LineMatcher(old, new).get_opcodes():
        yield from ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
        yield from (f"+{line}" for line in new[new_start:new_end] if kind != "equal")


def _range(start: int, end: int) -> str:
    """`5,3` is three lines from line 5 on, `5` is line 5 alone, and `5,0` is the place below line 5."""
    length = end - start
    if length == 0:
        return f"{start},0"
    return f"{start + 1}" if length == 1 else f"{start + 1},{length}"


def _anchors(old: list[str], new: list[str]) -> list[_Anchor]:
    """In the order of the old version."""
    times_in_old, times_in_new = Counter(old), Counter(new)
    position_in_new = {line: position for position, line in enumerate(new)}
    return [
        _Anchor(position, position_in_new[line])
        for position, line in enumerate(old)
        if times_in_old[line] == times_in_new[line] == 1
    ]


def _most_in_order(anchors: list[_Anchor]) -> list[_Anchor]:
    """The longest chain of anchors that have the same order in both versions, so a line that moved is left out."""
    chain_ends: list[_Anchor] = []  # `chain_ends[2]` ends the chain of three that stops earliest in the new version
    previous: dict[_Anchor, _Anchor | None] = {}
    for anchor in anchors:
        length_before = bisect_left(chain_ends, anchor.new, key=lambda end: end.new)
        previous[anchor] = chain_ends[length_before - 1] if length_before else None
        if length_before == len(chain_ends):
            chain_ends.append(anchor)
        else:
            chain_ends[length_before] = anchor
    chain = []
    link = chain_ends[-1] if chain_ends else None
    while link:
        chain.append(link)
        link = previous[link]
    return chain[::-1]


# Joining two edits of the same text, line by line.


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
