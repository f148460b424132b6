"""What a run has done so far, one line at a time. It stands in for the manifest until that is written."""

import io
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from retain.archive import layout
from retain.archive.manifest import Entry, SessionRecord
from retain.base import formats, fs, units
from retain.base.state import Instant

NAME = layout.JOURNAL
INTENT, STORED, REMOVED, RESTORED = "intent", "stored", "removed", "restored"
LIMIT = 512 * fs.MIB


class JournalLine(msgspec.Struct, frozen=True, omit_defaults=True):
    version: int
    step: str
    at: Instant
    files: list[Entry] = []
    sessions: list[SessionRecord] = []
    names: list[str] = []  # the paths that were removed, or the sessions that were restored


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()

    def add(self, step: str, *, sync: bool = True, **facts: object) -> None:
        line = msgspec.json.encode(JournalLine(formats.VERSION, step, units.now(), **facts))  # type: ignore[arg-type]
        with open(self.path, "a+b", buffering=0, opener=fs.open_direct) as file:
            with self._lock:
                # A kill or a full disk may have torn the last line.
                size = file.seek(0, os.SEEK_END)
                file.seek(max(0, size - 1))
                is_torn = file.read(1) not in (b"", b"\n")
                start = b"\n" if is_torn else b""
                fs.write_all(file, start + line + b"\n")
            if sync:
                fs.sync_file(file.fileno())

    def records(self, step: str | None = None) -> Iterator[JournalLine]:
        """The whole lines, or only those of one step. A torn line was never acted on."""
        try:
            data = fs.read_bytes(self.path, LIMIT)
        except FileNotFoundError:
            return
        # A line may list thousands of files, so one of another step is passed over unparsed.
        # Quotes inside a JSON string are escaped, so what matches, such as `"step":"stored"`, is the real field.
        step_field = re.compile(rf'"step"\s*:\s*"{step}"'.encode())
        for line in io.BytesIO(data):
            if step and not step_field.search(line):
                continue
            try:
                record = msgspec.json.decode(line, type=JournalLine)
            except (msgspec.MsgspecError, ValueError, RecursionError):
                continue
            formats.check_version(record.version, self.path)
            yield record
