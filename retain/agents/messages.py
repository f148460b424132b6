"""What a transcript says, in the same form for every client."""

from datetime import datetime
from typing import NamedTuple, Protocol

import msgspec

USER, AGENT, TOOL, OUTPUT = "user", "agent", "tool", "output"


class Change(NamedTuple):
    """One edit of a file. `old` is None where the whole file was written."""

    old: str | None
    new: str


class Call(msgspec.Struct, frozen=True, gc=False):
    """A use of a tool, by the agent or through the user's own shell escape."""

    tool: str
    subject: str  # what it works on: the command, the file, the pattern or the address
    details: str = ""  # the rest of its input, less the changes
    is_command: bool = False  # the subject is a shell command
    is_file: bool = False  # the subject is a file's path
    changes: tuple[Change, ...] = ()

    @property
    def text(self) -> str:
        parts: list[str | None] = [f"{self.tool} {self.subject}".rstrip(), self.details]
        for change in self.changes:
            parts += change
        return "\n".join(filter(None, parts))


class Message(msgspec.Struct, gc=False):
    kind: str
    text: str
    speaker: str = ""  # the type of its record, such as "assistant"
    at: datetime | None = None
    id: str = ""  # of its record, by which a repeat is known
    call: Call | None = None
    call_id: str = ""  # ties an output to its call
    failed: bool = False  # the output is an error or a refusal
    refused: bool = False  # the call was never run
    spilled_to: str | None = None  # the name of the file that has the whole of this output
    is_order: bool = False  # the user typed it to the client, as `/clear`, and not to the agent


class Parser(Protocol):
    """Turns the lines of one transcript into messages, in their order. No line makes it raise."""

    stores_titles: bool  # false if no line after the first prompt can change the title

    @property
    def bases(self) -> tuple[str, ...]:
        """The sessions whose files hold the earlier part of its history."""

    def messages(self, line: bytes) -> list[Message]: ...

    def title_lines(self, lines: bytes) -> list[bytes] | None:
        """Those of these lines by which `title` can change. None if it takes them all, and the lines before them."""

    def saved(self) -> bytes:
        """All that a later parser needs to go on from here."""

    @property
    def title(self) -> str | None:
        """One that the client stored for this session."""

    @property
    def cwd(self) -> str | None:
        """The folder in which the session began."""

    @property
    def session(self) -> str | None:
        """The session that the records name, for a file whose path has no id."""
