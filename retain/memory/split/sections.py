"""Where a file is cut."""

import re
from itertools import accumulate, pairwise
from typing import NamedTuple

from retain.base.markdown.outline import Heading, Outline

# A line that holds only `<a name="old"></a>` or `<a id="old">`.
_LONE_ANCHOR = re.compile(r"<a\s++(?:id|name)=[^<>]*+>(?:</a>)?\s*+", re.IGNORECASE)
# A section of up to this many characters, or about 6,000 tokens, is never a reason to cut at a deeper level.
_SMALL_ENOUGH = 25_000


class Section(NamedTuple):
    """A heading with the lines below it, up to the next cut."""

    start: int
    end: int
    heading: Heading


def at_level(outline: Outline, level: int) -> list[Section]:
    """The sections from cutting at each heading down to a level. What is above the first is the preamble."""
    cuts = [heading for heading in outline.headings if heading.level <= level and not heading.is_nested]
    if _begins_with_a_title(cuts):
        del cuts[0]
    starts = [_first_line(outline.lines, heading) for heading in cuts]
    bounds = pairwise([*starts, len(outline.lines)])
    return [Section(start, end, heading) for (start, end), heading in zip(bounds, cuts, strict=True)]


def default_level(outline: Outline) -> int:
    """The first level that gives two sections, or a deeper one while a single section would be most of the file."""
    levels = sorted({heading.level for heading in outline.headings if not heading.is_nested})
    characters_above = [0, *accumulate(map(len, outline.lines))]  # By line.
    largest_section: dict[int, int] = {}  # By level.
    for level in levels:
        sizes = [characters_above[end] - characters_above[start] for start, end, _ in at_level(outline, level)]
        if len(sizes) > 1:
            largest_section[level] = max(sizes)
    if not largest_section:
        return max(levels, default=1)

    half_the_file = characters_above[-1] / 2
    best_possible = min(largest_section.values())
    acceptable = max(_SMALL_ENOUGH, half_the_file, best_possible)
    return min(level for level, size in largest_section.items() if size <= acceptable)


def _begins_with_a_title(headings: list[Heading]) -> bool:
    """A first heading that outranks all the others is the file's title, and belongs to the preamble."""
    return len(headings) > 1 and all(heading.level > headings[0].level for heading in headings[1:])


def _first_line(lines: list[str], heading: Heading) -> int:
    """An anchor that is a paragraph by itself goes with the heading below it."""
    above = heading.line - 1
    while above >= 0 and not lines[above].strip():
        above -= 1
    if above < 0 or not _LONE_ANCHOR.fullmatch(lines[above]):
        return heading.line
    begins_a_paragraph = above == 0 or not lines[above - 1].strip()
    return above if begins_a_paragraph else heading.line
