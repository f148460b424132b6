"""Reading a transcript from its start, or from where an earlier reading stopped. Each message comes once."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, repeat, takewhile

import msgspec

from retain.agents import jsonl
from retain.agents.messages import AGENT, APPROVED_PLAN, OUTPUT, REWIND, TOOL, UNKNOWN, USER, Message
from retain.agents.protocol import Agent, TranscriptFile
from retain.agents.rewinds import Rewinds
from retain.base import fs, masking

_LONGEST_TITLE = 120  # characters
_CHUNK = 64 * fs.KIB  # all of a chunk is parsed if one line in it may bear on the title
_FIRST_CHUNKS = [4 * fs.KIB] * 4  # all of the chunk with the first prompt is parsed, so these are small
_REMEMBERED = 100_000  # messages; a repeat from further back is not known for one
_MOST_UNKNOWN_KINDS = 100
# These ask nothing of the agent, even where it answers them.
_SETTING_UP = {"/login", "/logout", "/auth", "/model", "/effort", "/clear", "/resume", "/status", "/config"}
_TELLING_START = 200  # characters of a message, which with its id and its length tell it from others


class ReadingPosition(msgspec.Struct, omit_defaults=True):
    """How far a reading has come."""

    offset: int = 0  # in bytes; a last line that is still being written lies beyond it
    count: int = 0  # of messages
    began: datetime | None = None
    ended: datetime | None = None
    prompt: str = ""  # the first that the user gave to the agent
    order: str = ""  # the latest that the user gave to the client before that
    order_is_done: bool = False  # the client answered that order itself, as it does `/login`
    sign: str = ""  # a prompt with no word, such as the `.` that wakes the agent
    seen: list[bytes] = []
    parser: bytes = b""


class Reading:
    def __init__(
        self, agent: Agent, file: TranscriptFile, saved: bytes | None = None, rewinds: Rewinds | None = None
    ) -> None:
        """`rewinds` is told of all that is read, which must then be read from its start."""
        self.unknown: Counter[str] = Counter()  # the records that this reading could not place, by their kind
        self._rewinds = rewinds
        self.progress = msgspec.msgpack.decode(saved, type=ReadingPosition) if saved else ReadingPosition()
        self.parser = agent.parser(file, self.progress.parser)
        self._seen = dict.fromkeys(self.progress.seen)
        self._unpacker = agent.unpacker(file.path)

    @property
    def title(self) -> str | None:
        progress = self.progress
        return _on_one_line(self.parser.title or "") or progress.prompt or progress.order or progress.sign or None

    @property
    def is_named(self) -> bool:
        """Whether the title is one that the user gave."""
        return bool(getattr(self.parser, "is_named", False))

    def saved(self) -> bytes:
        self.progress.seen, self.progress.parser = list(self._seen), self.parser.saved()
        return msgspec.msgpack.encode(self.progress)

    def messages(self, chunks: Iterable[bytes]) -> Iterator[Message]:
        for block in self.blocks(chunks):
            yield from self.messages_in(block)

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[jsonl.LineBlock]:
        """The lines in the file's bytes. A file that is packed can be read only from its start."""
        return jsonl.line_blocks(self._unpacker(chunks) if self._unpacker else chunks)

    def messages_in(self, block: jsonl.LineBlock) -> list[Message]:
        if not block.is_whole and not jsonl.is_whole(block.lines):
            return []
        new = []
        for line in io.BytesIO(block.lines):
            for message in self.parser.messages(line):
                if message.kind == UNKNOWN:
                    self._count_unknown(message.text)
                elif message.kind == REWIND:
                    if self._rewinds:
                        self._rewinds.go_back(message)
                elif not message.id or self._is_new(message):
                    self._note(message)
                    new.append(message)
        self.progress.offset += block.length
        return new

    def _count_unknown(self, kind: str) -> None:
        kind = _on_one_line(kind)
        has_room = kind in self.unknown or len(self.unknown) < _MOST_UNKNOWN_KINDS
        self.unknown[kind if has_room else "others"] += 1

    def _is_new(self, message: Message) -> bool:
        """A client writes records again, as when it resumes a session."""
        traits = f"{message.id} {message.kind} {message.call_id} {len(message.text)} {message.text[:_TELLING_START]}"
        digest = hashlib.blake2b(traits.encode(), digest_size=7).digest()
        if digest in self._seen:
            return False
        if len(self._seen) >= _REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[_REMEMBERED // 2 :])
        self._seen[digest] = None
        return True

    def _note(self, message: Message) -> None:
        progress = self.progress
        progress.count += 1
        if self._rewinds:
            self._rewinds.note(message)
        if message.at:
            progress.began = progress.began or message.at
            progress.ended = max(progress.ended or message.at, message.at)
        if progress.prompt:
            return
        if message.kind == USER and message.text.partition(" ")[0] in _SETTING_UP:
            progress.order, progress.order_is_done = _on_one_line(message.text), True
        elif message.kind == USER and message.is_order:
            progress.order, progress.order_is_done = _on_one_line(message.text), False
        elif message.kind == OUTPUT:
            progress.order_is_done = True
        elif message.about == APPROVED_PLAN:
            progress.prompt = _on_one_line(message.text)
        elif message.kind == USER and not any(map(str.isalnum, _on_one_line(message.text))):
            progress.sign = _on_one_line(message.text)
        elif message.kind == USER:
            progress.prompt = _on_one_line(message.text)
        elif message.kind in (AGENT, TOOL) and not progress.order_is_done:
            # An order that sets the agent to work, such as `/review PR 12`, is a prompt.
            progress.prompt = progress.order


def title_of(agent: Agent, file: TranscriptFile, chunks: Iterable[bytes]) -> str | None:
    """A short line by which the user knows the session. Past the first prompt, most lines need no parsing."""
    reading, passed_over = Reading(agent, file), None
    for block in reading.blocks(chunks):
        if not reading.parser.stores_titles and (reading.progress.prompt or reading.parser.title):
            break
        title_lines = reading.parser.title_lines(block.lines) if reading.progress.prompt else None
        if title_lines is not None:
            passed_over = block if block.lines else passed_over
            reading.messages_in(block._replace(lines=b"".join(title_lines)))
            continue
        if passed_over:
            reading.messages_in(passed_over)
            passed_over = None
        reading.messages_in(block)
    return reading.title


def title_at(agent: Agent, path: str, message_types: tuple[str, ...]) -> str | None:
    """Raises OSError."""
    with fs.open_regular(path, follow=False) as file:
        sizes = chain(_FIRST_CHUNKS, repeat(_CHUNK))
        return title_of(agent, TranscriptFile(path, None, True, message_types), takewhile(bool, map(file.read, sizes)))


def _on_one_line(text: str) -> str:
    # Enough to fill a title, even if most of it is white space.
    start = masking.masked(text).lstrip()[: 10 * _LONGEST_TITLE]
    line = " ".join(start.split())
    return jsonl.clean(line[: masking.end_outside_a_mask(line, _LONGEST_TITLE)])
