"""Whether a name on a line stands as an entry, or is only mentioned. Its place among the punctuation tells."""

import re

from retain.memory.index.candidates import FILE, STEM, Pointer, is_slug

# What divides a name from its cue, or a label from its names: ": ", "**: ", " — ", " -> " or a full-width colon.
_DIVIDER = re.compile(r"(?:(?<![*_])[*_]++)?:[*_]*+(?:\s|$)|：|\s(?:[-–—→]|--|->)(?:\s|$)|—")
# What comes before a name in a list of names: nothing, ", ", " · ", " / " or " and ", and perhaps "**".
_BEFORE_NAME = re.compile(r"(?:^|[,;·•|、，；]|\s/|\sand)[\s*_]*+$")
# What comes after a name in a list of names: nothing, ",", " · ", " (", " / " or " and ".
_AFTER_NAME = re.compile(r"[*_.…]*+\s*+(?:$|[,;·•|、，；(（]|/\s|and\s)")
# The dash that begins a cue, in "[A](a.md) — see [B](b.md)".
_CUE_DASH = re.compile(r"\s[—–-]\s|—")
# The " · " that begins another entry, in "[A](a.md) — its cue · [B](b.md)".
_NEXT_ENTRY = re.compile(r"[·•|;][\s*_]*+$")
# "(before any release)".
_ASIDE = re.compile(r"\([^()]*+\)")
# The "uses " of "TOML uses [[bin]]".
_INTRODUCES_SYNTAX = re.compile(r"\b(?:uses?|a|an|the) $")

_LOOK_BACK = 400  # How many characters before a name are read.
_LONGEST_LABEL = 4  # In words. "Before a release, read [A](a.md)" is an entry, and a longer lead-in is a sentence.


def with_links_judged(line: str, start: int, found: list[Pointer]) -> list[Pointer]:
    """A link deep in a sentence, or in another entry's cue, becomes a mention. One that is really code is dropped."""
    result = []
    first_link = None
    cue_start = len(line)
    for pointer in found:
        if not pointer.is_link:
            result.append(pointer)
            continue
        before = line[max(start, pointer.start - _LOOK_BACK) : pointer.start]
        if _is_code(pointer, before):
            continue
        if first_link:
            follows_an_entry_at_once = first_link.listed and pointer.start < cue_start
            is_entry = follows_an_entry_at_once or bool(_NEXT_ENTRY.search(before))
        else:
            is_entry = not before or bool(_BEFORE_NAME.search(before)) or _is_short_label(before)
        result.append(pointer if is_entry else pointer._replace(listed=False))
        if not first_link and len(found) > 1:
            first_link = result[-1]
            dash = _CUE_DASH.search(line, first_link.end)
            cue_start = dash.end() if dash else len(line)
    return result


def _is_code(link: Pointer, before: str) -> bool:
    """As in "handlers[name](event)" or "TOML uses [[bin]]": it leads nowhere, and its target is an ordinary word."""
    if link.notes or link.target.lower().endswith(".md") or is_slug(link.target):
        return False
    return before[-1:].isalnum() or bool(_INTRODUCES_SYNTAX.search(before))


def _is_short_label(before: str) -> bool:
    since_last_divider = _DIVIDER.split(before)[-1]
    return len(since_last_divider.split()) <= _LONGEST_LABEL


def standing(line: str, start: int, found: list[Pointer], marked: list[tuple[int, int]]) -> list[Pointer]:
    """The names that stand as entries.

    They are those before the line's dash or colon, as in "deploy.md — its cue". If what comes before is only a label,
    as in "Audio: mixer_bus, foley", they are those after it.
    """
    shape = _shape(line, marked)
    if shape.lstrip("\ufeff ").startswith("#"):
        return [pointer for pointer in found if pointer.style == FILE and pointer.notes]
    divider = _DIVIDER.search(shape, start)
    if not divider:
        return _listed_between(shape, start, len(shape), found)

    head = _listed_between(shape, start, divider.start(), found)
    if any(_is_more_than_a_label(pointer, divider[0]) for pointer in head):
        return head
    next_divider = _DIVIDER.search(shape, divider.end())
    tail = _listed_between(shape, divider.end(), next_divider.start() if next_divider else len(shape), found)
    tail_has_names = any(pointer.notes or pointer.style == FILE for pointer in tail)
    return tail if tail_has_names else head


def _is_more_than_a_label(pointer: Pointer, divider: str) -> bool:
    """In "audio: mixer_bus, foley", "audio" is a label even if there is a note audio.md."""
    if pointer.style != STEM:
        return True
    return bool(pointer.notes) and (is_slug(pointer.target) or ":" not in divider)


def _shape(line: str, marked: list[tuple[int, int]]) -> str:
    """The line with only its own punctuation: "[A, B](a.md) (x, y), c" becomes "xxxxxxxxxxxx (     , c"."""
    characters = list(line)
    for start, end in marked:
        characters[start:end] = "x" * (end - start)
    return _ASIDE.sub(lambda aside: "(".ljust(len(aside[0])), "".join(characters))


def _listed_between(shape: str, start: int, end: int, found: list[Pointer]) -> list[Pointer]:
    """The names in this part of the line that have nothing but a list's punctuation around them."""
    listed = []
    for pointer in found:
        is_in_an_aside = shape[pointer.start] == " "
        if pointer.start < start or pointer.end > end or is_in_an_aside:
            continue
        before = shape[max(start, pointer.start - _LOOK_BACK) : pointer.start].replace("(", " ")
        if _AFTER_NAME.match(shape, pointer.end, end) and _BEFORE_NAME.search(before):
            listed.append(pointer)
    return listed
