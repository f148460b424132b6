"""Dating a transcript from its tail, in bounded time and memory."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from io import FileIO
from itertools import islice
from typing import NamedTuple

from retain.agents import jsonl
from retain.system import fs

LONGEST_TAIL = 256 * fs.MIB
_FIRST_LINES = 64
_FIRST_BLOCK = 4 * fs.KIB
_FIELD = re.compile(rb'"(type|timestamp|cwd|sessionId|entrypoint)":\s*"(?:[^"\\\n]|\\.){1,1024}"')
_OVERLAP = 4 * fs.KIB


class Message(NamedTuple):
    at: datetime
    cwd: str | None
    session: str | None
    entrypoint: str | None


def last_message(path: fs.AnyPath, types: Sequence[str]) -> Message | None:
    """The newest message near the end. Bookkeeping records carry times too, and do not count."""
    with fs.open_regular(path, follow=False) as file:
        for block in _blocks_backwards(file, types):
            # Times are not in order, so take the newest of the block and not the last.
            if messages := [message for record in block if (message := _message(record, types))]:
                return max(messages, key=lambda message: message.at)
    return None


def first_message(path: fs.AnyPath, types: Sequence[str]) -> Message | None:
    """Where and how a session began, if its first lines say."""
    with io.BufferedReader(fs.open_regular(path, follow=False)) as file:
        lines = islice(iter(lambda: file.readline(fs.MIB), b""), _FIRST_LINES)
        return next(filter(None, (_message(record, types) for line in lines for record in jsonl.on_line(line))), None)


def _message(record: jsonl.Record, types: Sequence[str]) -> Message | None:
    at = jsonl.parse_time(record.get("timestamp")) if record.get("type") in types else None
    return Message(at, *(jsonl.text_of(record, key) for key in ("cwd", "sessionId", "entrypoint"))) if at else None


def _blocks_backwards(file: FileIO, types: Sequence[str]) -> Iterator[list[jsonl.Record]]:
    """The records of whole lines, block by block from the end."""
    marks = [f'"{name}"'.encode() for name in types]
    end = file.seek(0, os.SEEK_END)
    floor, size = max(0, end - LONGEST_TAIL), _FIRST_BLOCK
    while end > floor:
        start = max(0, end - size)
        file.seek(start)
        data = file.read(end - start)
        first = data.find(b"\n", 0, -1) + 1 if start else 0
        if first or not start:
            yield [record for line in jsonl.lines_with(marks, data, first) for record in jsonl.on_line(line)]
            end, size = start + first, min(size * 2, fs.MIB)
        elif size < jsonl.LONGEST_LINE:
            size = min(size * 4, jsonl.LONGEST_LINE)
        else:
            record, end = _skim(file, floor, end - 1, types)
            yield [record]


def _skim(file: FileIO, floor: int, end: int, types: Sequence[str]) -> tuple[jsonl.Record, int]:
    """The few fields of a line that is too long to parse, and where the line starts.

    Quotes inside a JSON string are escaped, so what matches is a real key. A nested time can only make it younger.
    """
    found: jsonl.Record = {}
    carried = b""
    while end > floor:
        start = max(0, end - fs.MIB)
        file.seek(start)
        data = file.read(end - start)
        cut = data.rfind(b"\n") + 1
        for match in _FIELD.finditer(data[cut:] + carried):
            for field in jsonl.on_line(b"{" + match[0] + b"}"):
                ((key, value),) = field.items()
                if key == "timestamp":
                    found[key] = max(value, found.get(key, "")) if jsonl.parse_time(value) else found.get(key, "")
                elif key != "type" or value in types:
                    found[key] = value
        end, carried = start + cut, data[:_OVERLAP]
        if cut:
            break
    return found, end
