"""Dating a transcript from its ends, in bounded time and memory.

All that is assumed of a record is that it has a `type` and a `timestamp`.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from io import FileIO
from itertools import islice
from typing import NamedTuple

from retain.agents import jsonl
from retain.base import fs

LONGEST_TAIL = 256 * fs.MIB  # a transcript with no message this near its end is dated by its mtime
_FIRST_LINES = 64  # the first message is looked for in this many lines
_FIRST_BLOCK = 4 * fs.KIB  # most transcripts have a message this near their end
_OVERLAP = 4 * fs.KIB  # between the blocks of a long line, so that no field is cut in two
# A short JSON string after its key, as in `: "2026-03-31T12:30:00Z"`.
_SHORT_VALUE = rb':\s*"(?:[^"\\\n]|\\.){1,1024}"'


class DatedRecord(NamedTuple):
    at: datetime
    record: jsonl.Record


def newest_record(path: fs.AnyPath, types: Sequence[str], keys: Sequence[str] = ()) -> DatedRecord | None:
    """The newest record of these types near the end. Of a line too long to parse, it has only these `keys`."""
    with fs.open_regular(path, follow=False) as file:
        for block in _blocks_backwards(file, types, keys):
            # Times are not in order, so take the newest of the block and not the last.
            newest = max(_dated(block, types), key=lambda dated: dated.at, default=None)
            if newest:
                return newest
    return None


def first_record(path: fs.AnyPath, types: Sequence[str]) -> DatedRecord | None:
    """The first record of these types, if it is near the start."""
    with io.BufferedReader(fs.open_regular(path, follow=False)) as file:
        lines = islice(iter(lambda: file.readline(fs.MIB), b""), _FIRST_LINES)
        records = (record for line in lines for record in jsonl.on_line(line))
        return next(_dated(records, types), None)


def _dated(records: Iterable[jsonl.Record], types: Sequence[str]) -> Iterator[DatedRecord]:
    for record in records:
        if record.get("type") in types:
            at = jsonl.parse_time(record.get("timestamp"))
            if at:
                yield DatedRecord(at, record)


def _blocks_backwards(file: FileIO, types: Sequence[str], keys: Sequence[str]) -> Iterator[list[jsonl.Record]]:
    """The records of whole lines, block by block from the end."""
    marks = [f'"{name}"'.encode() for name in types]
    end = file.seek(0, os.SEEK_END)
    limit = max(0, end - LONGEST_TAIL)
    size = _FIRST_BLOCK
    while end > limit:
        start = max(0, end - size)
        file.seek(start)
        data = file.read(end - start)
        # Unless the block opens the file, its first line is cut, and is left for the next block.
        first_line = data.find(b"\n", 0, -1) + 1 if start else 0
        has_whole_line = first_line > 0 or start == 0
        if has_whole_line:
            yield [record for line in jsonl.lines_with(marks, data, first_line) for record in jsonl.on_line(line)]
            end = start + first_line
            size = min(size * 2, fs.MIB)
        elif size < jsonl.LONGEST_LINE:
            size = min(size * 4, jsonl.LONGEST_LINE)
        else:
            record, end = _skim(file, limit, end - 1, types, keys)
            yield [record]


def _skim(file: FileIO, limit: int, end: int, types: Sequence[str], keys: Sequence[str]) -> tuple[jsonl.Record, int]:
    """A few fields of the line that ends at `end` and is too long to parse, and where that line starts.

    Quotes inside a JSON string are escaped, so what matches is a real key. It may be that of a nested object.
    """
    wanted = "|".join(map(re.escape, ["type", "timestamp", *keys]))
    field_pattern = re.compile(f'"(?:{wanted})"'.encode() + _SHORT_VALUE)
    found: jsonl.Record = {}
    carried = b""
    while end > limit:
        start = max(0, end - fs.MIB)
        file.seek(start)
        data = file.read(end - start)
        line_start = data.rfind(b"\n") + 1
        for match in field_pattern.finditer(data[line_start:] + carried):
            for field in jsonl.on_line(b"{" + match[0] + b"}"):
                _keep_field(found, field, types)
        end = start + line_start
        carried = data[:_OVERLAP]
        if line_start:
            break
    return found, end


def _keep_field(found: jsonl.Record, field: jsonl.Record, types: Sequence[str]) -> None:
    ((key, value),) = field.items()
    if key == "timestamp":
        # The latest time is kept, so a nested one can only make the session younger.
        if jsonl.parse_time(value):
            found[key] = max(value, found.get(key, ""))
    elif key != "type" or value in types:
        found[key] = value
