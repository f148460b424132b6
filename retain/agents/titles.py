"""A session's title, made from its first prompt or from a title that the client stored."""

import io
from collections.abc import Callable, Iterable, Sequence

from retain.agents import jsonl
from retain.agents.protocol import Message
from retain.system import fs

HEAD = 256 * fs.KIB  # the first prompt is looked for this far into a transcript
_LONGEST = 120  # characters

MessageReader = Callable[[jsonl.Record, Sequence[str]], Iterable[Message]]


def first_prompt(head: bytes, user_type: str, messages: MessageReader) -> str:
    """The first thing that the user typed. Text that opens with a tag, such as `<context>`, is the client's own."""
    mark = f'"{user_type}"'.encode()
    records = (record for line in io.BytesIO(head) if mark in line for record in jsonl.on_line(line))
    for record in records:
        for message in messages(record, [user_type]):
            text = message.text.strip()
            if text and not text.startswith("<"):
                return message.text
    return ""


def shortened(text: str) -> str | None:
    """The start of a text on one line, or None if it is blank."""
    start = text[: 10 * _LONGEST]  # enough to fill a title, even if most of it is white space
    return " ".join(start.split())[:_LONGEST] or None
