"""What people and the agent said in a transcript, apart from tool traffic and bookkeeping."""

import io
import os

from retain.agents import jsonl
from retain.system import fs

_HEAD, _TOP, _TAIL = 256 * fs.KIB, 8 * fs.KIB, 64 * fs.KIB
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}  # best first
_LONGEST_TITLE = 120


def said(record: jsonl.Record) -> str:
    message = record.get("message", record)
    content = message.get("content") if isinstance(message, dict) and not record.get("isMeta") else None
    blocks = content if isinstance(content, list) else [{"text": content}]
    texts = (block.get("text") for block in blocks if isinstance(block, dict))
    return jsonl.clean("\n".join(text for text in texts if isinstance(text, str)))


def title(path: fs.AnyPath) -> str | None:
    """The session's title if one is near an end of the file, else its first prompt."""
    with fs.open_regular(path, follow=False) as file:
        head = file.read(_HEAD)
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
        ends = head[:_TOP] + b"\n" + file.read(_TAIL)
    titles = {
        key: jsonl.text_of(record, key)
        for line in jsonl.lines_with([b'-title"', b'"summary"'], ends)
        for record in jsonl.on_line(line)
        if (key := _TITLES.get(str(record.get("type"))))
    }
    prompts = (
        said(record)
        for line in io.BytesIO(head)
        if b'"user"' in line
        for record in jsonl.on_line(line)
        if record.get("type") == "user"
    )
    text = next(filter(None, map(titles.get, _TITLES.values())), None) or next(
        (prompt for prompt in prompts if prompt.strip() and not prompt.lstrip().startswith("<")), ""
    )
    return " ".join(text[: 10 * _LONGEST_TITLE].split())[:_LONGEST_TITLE] or None
