"""The pointers in a text, in every syntax that indexes use.

`candidates` finds what may be a pointer, and `line_shape` tells an entry from a mention. This module decides by both.
"""

import re

from retain.base.markdown.lines import prose_lines
from retain.memory.index import line_shape
from retain.memory.index.candidates import FILE, LINK, STEM, WIKI, WILDCARD, Candidates, Pointer, is_slug
from retain.memory.notes.resolve import Names

__all__ = ["FILE", "LINK", "STEM", "WIKI", "WILDCARD", "Pointer"]

# "- ", "  1. ", "> * " or "- [x] ". It matches every line, if only with nothing.
BULLET = re.compile(r"\ufeff?[\s>]*+(?:(?:[-*+•]|\d++[.)])\s++(?:\[[ xX]\]\s+)?)?")
# The "**" or "| " that may come between a bullet and the first word.
_DECORATION = re.compile(r"[*_| ]*+")
# What follows "setup.md" in "setup.md and api.md are the project's".
_SENTENCE_GOES_ON = re.compile(r"\s*+(?:and|,)")
_SHORTEST_HALF_NAME = 6  # A shorter stem that fits no note, such as "e-tag", is taken for a word.


def bullet_of(line: str) -> str:
    """The indent and the bullet, number or check box with which a line begins."""
    bullet = BULLET.match(line)
    return bullet[0] if bullet else ""


def in_text(text: str, names: Names, folder: str = "") -> list[Pointer]:
    """`folder` is that of the file which holds the text."""
    return [pointer for number, line in prose_lines(text) for pointer in on_line(number, line, names, folder)]


def links_in_text(text: str, names: Names, folder: str = "") -> list[Pointer]:
    """Only the links and wikilinks, which is much quicker."""
    lines = ((number, line) for number, line in prose_lines(text) if "](" in line or "[[" in line)
    return [pointer for number, line in lines for pointer in on_line(number, line, names, folder) if pointer.is_link]


def on_line(number: int, line: str, names: Names, folder: str = "") -> list[Pointer]:
    """A link always counts. A bare name counts where an entry stands, or if it is unmistakably a note's."""
    if not line:
        return []
    start = len(bullet_of(line))
    candidates = Candidates(number, line, start, names, folder)
    found = line_shape.with_links_judged(line, start, candidates.found)
    if all(pointer.is_link for pointer in found):
        return found

    standing = set(line_shape.standing(line, start, found, candidates.marked))
    lists_bare_names = any(pointer.notes and not pointer.is_link for pointer in standing)
    result = []
    for pointer in found:
        if pointer.is_link:
            result.append(pointer)
        elif pointer in standing:
            if pointer.notes or _was_meant(pointer, line, start, lists_bare_names, names):
                result.append(pointer)
        elif pointer.notes and not _is_ordinary_word(pointer):
            result.append(pointer._replace(listed=False))
    return result


def first_word_at(line: str) -> int:
    """Where a line's text begins, after its bullet and any marks of emphasis or of a table."""
    return _after_decoration(line, len(bullet_of(line)))


def _after_decoration(line: str, start: int) -> int:
    decoration = _DECORATION.match(line, start)
    return decoration.end() if decoration else start


def _is_ordinary_word(pointer: Pointer) -> bool:
    """The word "deploy" in a sentence does not mention deploy.md."""
    return pointer.style == STEM and not is_slug(pointer.target)


def _was_meant(pointer: Pointer, line: str, start: int, lists_bare_names: bool, names: Names) -> bool:
    """Whether a bare name that fits no note is a pointer all the same, and not a word or a project's document."""
    leads_the_line = pointer.start <= _after_decoration(line, start)
    if pointer.style == FILE:
        if Names.bare_stem(pointer.target).isupper():  # README.md is the project's.
            return False
        return lists_bare_names or (leads_the_line and not _SENTENCE_GOES_ON.match(line, pointer.end))
    is_in_a_later_cell = line.startswith("|", start) and not leads_the_line
    if is_in_a_later_cell:
        return False
    if lists_bare_names:
        return True
    return leads_the_line and len(pointer.target) >= _SHORTEST_HALF_NAME and bool(names.likely(pointer.target))
