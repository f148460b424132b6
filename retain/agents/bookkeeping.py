"""Telling the lines that a client writes for itself from those that can be lost. In doubt, a line is a message.

Each session start loads this, so it loads no agent.
"""

import json

_CLAUDE_TRANSCRIPTS = "projects/"
_CLAUDE_MESSAGES = ("user", "assistant")


def length_at_end(path: str, tail: bytes) -> int:
    """How many of these last bytes of a transcript hold no message. `path` is below the agent's folder."""
    if not path.startswith(_CLAUDE_TRANSCRIPTS):  # no other client is known to write to a session that has ended
        return 0
    length = 0
    for line in reversed(tail.splitlines(keepends=True)):
        if line.strip() and not _is_claudes_own(line):
            break
        length += len(line)
    return length


def _is_claudes_own(line: bytes) -> bool:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return False
    if not isinstance(record, dict) or "type" not in record or "message" in record:
        return False
    # A prompt that is typed while the agent works is in one of these two, and may be nowhere else.
    if record["type"] == "attachment":
        attachment = record.get("attachment")
        return not isinstance(attachment, dict) or attachment.get("type") != "queued_command"
    if record["type"] == "queue-operation":
        return record.get("content") in (None, "", "/clear", "/exit")
    return record["type"] not in _CLAUDE_MESSAGES
