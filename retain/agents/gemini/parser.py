"""The records of Gemini CLI's chats as messages."""

from collections.abc import Iterator

from msgspec.structs import replace

from retain.agents import calls, jsonl
from retain.agents.messages import AGENT, OUTPUT, TOOL, USER, Message
from retain.agents.protocol import TranscriptFile

_SHELLS = ("run_shell_command",)
_INJECTED = "<session_context>"


class GeminiParser:
    """A chat stores no title and no folder. A record that is written again keeps its id, and the reader drops it."""

    title = cwd = session = None
    stores_titles = False
    bases = ()

    def __init__(self, file: TranscriptFile) -> None:
        self._file = file

    def title_lines(self, lines: bytes) -> list[bytes] | None:
        return []

    def saved(self) -> bytes:
        return b""

    def messages(self, line: bytes) -> list[Message]:
        found = []
        for record in jsonl.records_on(line):
            speaker = jsonl.text_of(record, "type")
            if speaker and speaker in self._file.message_types:
                at, id = jsonl.parse_time(record.get("timestamp")), jsonl.text_of(record, "id") or ""
                found += [replace(message, at=at, id=id, speaker=speaker) for message in self._of_record(record)]
        return found

    def _of_record(self, record: jsonl.Record) -> Iterator[Message]:
        text = jsonl.text_of_blocks(record.get("content")).strip()
        if text and not text.startswith(_INJECTED):
            yield Message(USER if record["type"] == "user" and self._file.is_main else AGENT, text)
        # The result of a call comes again in a `user` record, which has no text.
        for used in _objects_in(record.get("toolCalls")):
            call = calls.of(jsonl.text_of(used, "name") or "Tool", used.get("args", {}), _SHELLS)
            call_id = jsonl.text_of(used, "id") or ""
            yield Message(TOOL, call.text, call=call, call_id=call_id)
            if output := "\n".join(_outputs(used.get("result"))):
                yield Message(OUTPUT, output, call_id=call_id, failed=used.get("status") in ("error", "cancelled"))


def _objects_in(value: object) -> list[jsonl.Record]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def _outputs(result: object) -> Iterator[str]:
    for part in _objects_in(result):
        for reply in _objects_in(part.get("functionResponse")):
            for response in _objects_in(reply.get("response")):
                yield from (text for text in response.values() if isinstance(text, str))
