"""How full an index is, on both of the loader's axes: lines and size."""

from typing import NamedTuple

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap, Loaded
from retain.base import units
from retain.memory.index.parsed import Index
from retain.memory.index.pointers import Pointer

CLIENT_NUDGE = 0.8  # From this share of the cap on, the client tells the agent to merge or drop entries.
_USUAL_ENTRY = 100  # The size that is assumed for an entry while the index has none.


class Gauge(NamedTuple):
    cap: Cap
    loaded: Loaded
    entry_size: int  # Of a usual line of this index.
    unloaded: list[Pointer]  # Those that no session sees, unless their notes have another pointer that loads.

    @property
    def shares(self) -> dict[str, float]:
        return {"lines": len(self.loaded.counted) / self.cap.lines, "size": self.loaded.size / self.cap.size}

    @property
    def share(self) -> float:
        return max(self.shares.values())

    @property
    def _room_by_lines(self) -> int:
        return self.cap.lines - len(self.loaded.counted)

    @property
    def _room_by_size(self) -> int:
        return (self.cap.size - self.loaded.size) // self.entry_size

    @property
    def binds(self) -> str:
        """The axis that cuts first."""
        if self.loaded.is_whole:
            return "lines" if self._room_by_lines <= self._room_by_size else "size"
        return "lines" if len(self.loaded.kept) == self.cap.lines else "size"

    @property
    def headroom(self) -> int:
        """How many more entries of the usual size would load."""
        if not self.loaded.is_whole:
            return 0
        return max(0, min(self._room_by_lines, self._room_by_size))

    @property
    def not_loaded(self) -> list[str]:
        """The notes of the unloaded pointers, and the targets of those that dangle."""
        names: list[str] = []
        for pointer in self.unloaded:
            names += pointer.notes or [pointer.target]
        return list(dict.fromkeys(names))

    @property
    def summary(self) -> str:
        lines = f"{len(self.loaded.counted):,} of {self.cap.lines:,} lines"
        size = f"{self.loaded.size:,} of {self.cap.size:,} {loader.UNITS[self.cap.unit]}"
        if not self.loaded.is_whole:
            return f"{lines}, {size}; over the cap by {self.binds}"
        return f"{lines}, {size}; room for about {units.count(self.headroom, 'more entry', 'more entries')}"


def measure(index: Index, cap: Cap) -> Gauge:
    loaded = loader.load(index.store.index, cap)
    # An entry's size includes its line end.
    sizes = sorted(cap.measure(line.text) + 1 for line in loaded.counted if line.number in index.by_line)
    entry_size = sizes[len(sizes) // 2] if sizes else _USUAL_ENTRY
    return Gauge(cap, loaded, entry_size, _unloaded(index, loaded))


def _unloaded(index: Index, loaded: Loaded) -> list[Pointer]:
    # The loader may make two lines of one that has a lone CR in it. They are joined again here.
    shown: dict[int, str] = {}
    for number, text in loaded.kept:
        shown[number] = f"{shown[number]}\r{text}" if number in shown else text

    seen_notes: set[str] = set()
    unseen = []
    for pointer in index.pointers:
        if pointer.line in shown and _is_in(shown[pointer.line], pointer, index.lines[pointer.line - 1]):
            seen_notes.update(pointer.notes)
        else:
            unseen.append(pointer)
    return [pointer for pointer in unseen if not pointer.notes or not seen_notes.issuperset(pointer.notes)]


def _is_in(shown: str, pointer: Pointer, line: str) -> bool:
    """Whether a pointer is in the part of its line that the model sees."""
    written = line[pointer.start : pointer.end]
    # The loader replaces bytes that are not UTF-8, so a line with such bytes cannot be compared. It counts as whole.
    return shown.startswith(written, pointer.start) or written in shown or "\ufffd" in shown
