"""Text for people. Nothing is read as markup, and no control character of the user's reaches the terminal.

Keys are masked here, in prose, tables and JSON. Half a key is not known, so whoever cuts a text masks it first.
"""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TextIO

import msgspec

from retain.base import formats, masking, units
from retain.base.printable import printable

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
_HIGHLIGHT = "1;33"
_ON, _OFF = "\1", "\2"  # they stand for a highlight while its line is wrapped; `printable` lets neither through
_SECOND_CELL = "\3"
_COMMAND_IN_PROSE = r"\(?`retain [^`]+`[.,:;)]*"
_WIDEST = 110

warnings_given: list[str] = []  # by this command, so that its last line does not repeat one


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def bar(share: float, width: int = 20, *, frame: bool = False) -> str:
    full, empty = "█░" if "utf" in (sys.stdout.encoding or "").lower() else "#."
    least = 1 if share > 0 else 0  # so that a small share still shows
    filled = min(width, max(round(share * width), least))
    rest = empty * (width - filled) if frame else ""
    return full * filled + rest


class _Wrapper(textwrap.TextWrapper):
    """A wide character counts as two, and a line may end after one, since such scripts have no spaces.

    A command counts as one word, since it would not work if it were pasted with a line end in it.
    """

    wordsep_simple_re = re.compile(f"( +|{_COMMAND_IN_PROSE}|.{_SECOND_CELL})")

    def lines(self, text: str) -> list[str]:
        self.break_on_hyphens = False
        if not text.isascii():
            text = "".join(character + _SECOND_CELL * (cells(character) - 1) for character in text)
        return [line.replace(_SECOND_CELL, "") for line in self.wrap(text)]


class Page:
    """Lines gathered first, so that a question can be recorded as it was shown."""

    def __init__(self, stream: TextIO | None = None, *, masks: bool = True) -> None:
        """Without `masks`, the caller has masked its texts, or was asked to reveal them."""
        self._masked = masking.masked_message if masks else str
        self._stream = stream or sys.stdout
        terminal = self._stream.isatty()
        self._width = min(shutil.get_terminal_size().columns, _WIDEST) if terminal else None
        # A legacy Windows console would print the escape codes.
        capable = os.environ.get("WT_SESSION") if os.name == "nt" else os.environ.get("TERM") != "dumb"
        self._colour = terminal and capable and not os.environ.get("NO_COLOR")
        self._lines: list[tuple[str, str]] = []

    @classmethod
    def under(cls, heading: str) -> "Page":
        """A page that follows others on the screen."""
        page = cls()
        page.raw("")
        page.say(heading, BOLD)
        return page

    @property
    def text(self) -> str:
        return "\n".join(line for line, _ in self._lines)

    @property
    def is_narrow(self) -> bool:
        return self._width is not None and self._width < _WIDEST

    def raw(self, line: str, style: str = "") -> None:
        """One line that is never wrapped or masked, such as a command to paste."""
        self._lines.append((printable(line), style))

    def say(self, text: str, style: str = "", indent: str = "", hanging: str = "") -> None:
        """Prose. A line of it that starts with two spaces is a command."""
        for line in self._masked(text).split("\n"):
            if self._width and line and not line.startswith("  "):
                wrapper = _Wrapper(self._width, indent, indent + hanging, break_long_words=False)
                self._lines += [(part, style) for part in wrapper.lines(printable(line))]
            else:
                self.raw(indent + line, style)

    def cut(self, text: str, style: str = "", end: str = "") -> None:
        """One line that fits the terminal. `text` loses its end, or else `end` loses its start."""
        text, end = printable(self._masked(text)), printable(self._masked(end))
        if self._width and end:
            end = _fit(end, max(self._width - cells(text), 12), "<")
        elif self._width:
            text = _fit(text, self._width, ">")
        self._lines.append(((text + end).rstrip(), style))

    def highlighted(self, label: str, text: str, spans: Sequence[tuple[int, int]], indent: str) -> None:
        """The text is not masked, since the spans would no longer fit it."""
        marked, done = label, 0
        if self._colour:
            for start, end in spans:
                marked += printable(text[done:start]) + _ON + printable(text[start:end]) + _OFF
                done = end
        marked += printable(text[done:])
        for line in _Wrapper(max(self._width - len(indent), 10)).lines(marked) if self._width else [marked]:
            self._lines.append((indent + line.replace(_ON, f"\x1b[{_HIGHLIGHT}m").replace(_OFF, "\x1b[0m"), ""))

    def gap(self) -> None:
        if self._lines and self._lines[-1][0]:
            self._lines.append(("", ""))

    def heading(self, text: str) -> None:
        self.gap()
        self.say(text, BOLD)

    def facts(self, pairs: Iterable[tuple[str, str]]) -> None:
        for name, value in pairs:
            self.say(f"{name:<11}{printable(value)}", hanging=" " * 11)

    def warnings(self, lines: Sequence[str]) -> None:
        warnings_given.extend(lines)
        if lines:
            self.gap()
        for line in lines:
            self.say(f"Warning: {line}", YELLOW, hanging="  ")

    def table(self, rows: Iterable[Sequence[str]], align: str, head: Sequence[str] = ()) -> None:
        """`align` has l or r for each column. On a narrow terminal a column marked < loses its start, and > its end."""
        grid = [[printable(self._masked(cell)) for cell in row] for row in ([head] if head else []) + list(rows)]
        widths = [max(map(cells, column)) for column in zip(*grid, strict=True)]
        soft = [index for index, kind in enumerate(align) if kind in "<>"]
        while self._width and soft and grid and sum(widths) + 2 * len(widths) > self._width:
            widest = max(soft, key=widths.__getitem__)
            if widths[widest] <= 12:
                break
            widths[widest] -= 1
        for number, row in enumerate(grid):
            line = "  ".join(_fit(cell, width, kind) for cell, width, kind in zip(row, widths, align, strict=True))
            self._lines.append((f"  {line}".rstrip(), BOLD if head and not number else ""))

    def take(self) -> str:
        """The lines so far, as they are to be printed. The page goes on empty."""
        text, self._lines = self._styled(), []
        return text

    def show(self) -> None:
        self._stream.write(self._styled())
        self._stream.flush()

    def _styled(self) -> str:
        lines = (f"\x1b[{style}m{line}\x1b[0m" if style and self._colour else line for line, style in self._lines)
        return "".join(f"{line}\n" for line in lines)


def _fit(cell: str, width: int, kind: str) -> str:
    if cells(cell) > width:
        cell = cell[-width:] if kind == "<" else cell[:width]
        while cells(cell) > width - 3:
            cell = cell[1:] if kind == "<" else cell[:-1]
        cell = "..." + cell if kind == "<" else cell + "..."
    padding = " " * (width - cells(cell))
    return padding + cell if kind == "r" else cell + padding


def tell(text: str, warnings: Sequence[str] = (), stream: TextIO | None = None) -> None:
    page = Page(stream)
    page.say(text)
    page.warnings(warnings)
    page.show()


def emit(**keys: object) -> None:
    """The one JSON object of a command."""
    text = as_json_text({"version": formats.VERSION, **keys})
    if masking.masked(text) is not text:  # one look at it all is quicker than one at each value
        text = json.dumps(masking.masked_json(json.loads(text)))
    sys.stdout.write(text + "\n")


def emit_revealed(**keys: object) -> None:
    """The same with nothing masked, for `--reveal`."""
    sys.stdout.write(as_json_text({"version": formats.VERSION, **keys}) + "\n")


def as_json_text(value: object) -> str:
    def plain(value: object) -> object:
        if isinstance(value, datetime):
            return units.iso(value)
        return os.fspath(value) if isinstance(value, os.PathLike) else msgspec.to_builtins(value)

    return json.dumps(value, default=plain)
