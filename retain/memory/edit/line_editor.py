"""An index being edited. What is not edited stays byte for byte, line ends included."""

import re
from collections import defaultdict

from retain.memory.notes.store import decode, encode

HEADING = re.compile(r"\ufeff?#{1,6}\s")


def bare_line(line: str) -> str:
    return line.lstrip("\ufeff").rstrip()


class LineEditor:
    """Lines are known by their number in the original, and 0 is the place above the first."""

    def __init__(self, data: bytes, like: bytes = b"") -> None:
        text = decode(data)
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self.lines = re.findall(r"[^\n]*\n|[^\n]+", text.removeprefix("\ufeff"))
        sample = data or like
        self._end = "\r\n" if sample.count(b"\r\n") * 2 > sample.count(b"\n") else "\n"
        self._after: dict[int, list[str]] = defaultdict(list)
        self._where = {
            bare_line(line): number for number, line in reversed(list(enumerate(self.lines, 1))) if line.strip()
        }

    @property
    def last(self) -> int:
        return len(self.lines)

    def has(self, line: str) -> bool:
        return bare_line(line) in self._where

    def add(self, after: int, line: str) -> None:
        """After a line and the indented lines that continue it."""
        while 0 < after < self.last and self._continues(self.lines[after - 1], self.lines[after]):
            after += 1
        self._after[after].append(line.lstrip("\ufeff").removesuffix("\r"))
        self._where.setdefault(bare_line(line), after)

    @staticmethod
    def _continues(line: str, following: str) -> bool:
        return (
            bool(following.strip())
            and following[0] in " \t"
            and (line[0] not in " \t" or following.lstrip()[0] not in "-*+")
        )

    def replace(self, number: int, old: str, new: str) -> None:
        self.lines[number - 1] = self.lines[number - 1].replace(old, new, 1)

    def drop(self, number: int) -> None:
        self.lines[number - 1] = ""

    def bring_back(self, earlier: list[str], number: int, line: str | None = None) -> None:
        """Put line `number` of an earlier version after the nearest line of its section that is still here."""
        line = earlier[number - 1] if line is None else line
        for above in range(number - 2, -1, -1):
            if self.has(earlier[above]):
                after = self._where[bare_line(earlier[above])]
                has_gap = after < self.last and not self.lines[after].strip() and not earlier[above + 1].strip()
                self.add(after + has_gap, line)
                return
            if HEADING.match(earlier[above]):
                for text in ([""] if self.lines or self._after else []) + [earlier[above], line]:
                    self.add(self.last, text)
                self._where.pop("", None)
                return
        self.add(0 if any(map(self.has, earlier[number:])) else self.last, line)

    def data(self) -> bytes:
        parts = [text + self._end for text in self._after.get(0, [])]
        for number, line in enumerate(self.lines, 1):
            added = self._after.get(number, [])
            parts += [line, self._end * bool(added and line and not line.endswith("\n"))]
            parts += [text + self._end for text in added]
        return encode(self._mark + "".join(parts))
