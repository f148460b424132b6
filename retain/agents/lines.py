"""A stream of bytes as whole lines, in bounded memory."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from retain.agents.jsonl import LONGEST_LINE
from retain.base import fs

LONGEST_READ = 96 * fs.MIB  # a longer line is skipped
KEPT_END = 512 * fs.KIB  # of each long string in a line of over LONGEST_LINE, this much of either end is read
_LEFT_OUT = rb"\n[... left out ...]\n"
_LONGEST_ESCAPE = 12  # bytes, as in `\ud83d\ude00`
_BACKSLASH = ord("\\")
# What is no string, and then a JSON string.
_NEXT_STRING = re.compile(rb'[^"]*+("[^"\\]*+(?:\\.[^"\\]*+)*+")')


class Block(NamedTuple):
    lines: bytes
    length: int  # in the stream, where a long line took more
    is_whole: bool = True  # false for a last line with no line end


def blocks(chunks: Iterable[bytes]) -> Iterator[Block]:
    """One or more whole lines at a time. A very long line comes alone, with its long strings cut short."""
    carried, length = bytearray(), 0
    for chunk in chunks:
        first_end = chunk.find(b"\n") + 1
        length += first_end or len(chunk)
        if length > LONGEST_READ:
            carried.clear()
        else:
            carried += chunk[:first_end] if first_end else chunk
        if not first_end:
            continue
        line, last_end = _shortened(carried), chunk.rfind(b"\n") + 1
        carried = bytearray(chunk[last_end:])
        yield Block(line, length)
        yield Block(chunk[first_end:last_end], last_end - first_end)
        length = len(carried)
    if length:
        yield Block(_shortened(carried), length, is_whole=False)


def _shortened(line: bytearray) -> bytes:
    """Such a line mostly holds a picture, beside a few words that must not be lost."""
    if len(line) <= LONGEST_LINE:
        return bytes(line)
    kept, kept_up_to, position = bytearray(), 0, 0
    while string := _NEXT_STRING.match(line, position):
        start, position = string.span(1)
        if position - start > 3 * KEPT_END:
            kept += line[kept_up_to : _between_escapes(line, start + KEPT_END, start + 1)] + _LEFT_OUT
            kept_up_to = _between_escapes(line, position - KEPT_END, start + 1)
        if len(kept) + position - kept_up_to > 4 * LONGEST_LINE:
            return b""  # its parts are too many, and would fill the memory
    is_cut_off = len(line) - position > LONGEST_LINE
    return b"" if is_cut_off else bytes(kept + line[kept_up_to:])


def _between_escapes(line: bytearray, position: int, first: int) -> int:
    """The last place up to `position` at which a JSON string can be cut."""
    backslash = line.rfind(_BACKSLASH, position - _LONGEST_ESCAPE, position)
    if backslash < 0:
        return position
    # Of a run of backslashes, the first begins an escape.
    before = line[max(first, backslash - KEPT_END) : backslash]
    return backslash - (len(before) - len(before.rstrip(b"\\"))) % 2
