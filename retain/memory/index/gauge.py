"""How full an index is, on both of the loader's axes."""

from typing import NamedTuple

from retain.agents.claude import loader
from retain.agents.claude.loader import Cap, Loaded
from retain.memory.index.parsed import Index
from retain.memory.index.pointers import Pointer
from retain.system import units

CLIENT_NUDGE = 0.8  # from here the client tells the agent to merge or drop entries
_USUAL_ENTRY = 100


class Gauge(NamedTuple):
    cap: Cap
    loaded: Loaded
    entry_size: int  # of a usual line of this index
    unloaded: list[Pointer]

    @property
    def shares(self) -> dict[str, float]:
        return {"lines": len(self.loaded.counted) / self.cap.lines, "size": self.loaded.size / self.cap.size}

    @property
    def share(self) -> float:
        return max(self.shares.values())

    @property
    def _room(self) -> dict[str, int]:
        by_size = (self.cap.size - self.loaded.size) // self.entry_size
        return {"lines": self.cap.lines - len(self.loaded.counted), "size": by_size}

    @property
    def binds(self) -> str:
        """The axis that cuts first."""
        if not self.loaded.is_whole:
            return "lines" if len(self.loaded.kept) == self.cap.lines else "size"
        return min(self._room, key=self._room.__getitem__)

    @property
    def headroom(self) -> int:
        return max(0, min(self._room.values())) if self.loaded.is_whole else 0

    @property
    def not_loaded(self) -> list[str]:
        return list(dict.fromkeys(name for pointer in self.unloaded for name in pointer.notes or [pointer.target]))

    @property
    def summary(self) -> str:
        lines, size = len(self.loaded.counted), self.loaded.size
        figures = f"{lines:,} of {self.cap.lines:,} lines, {size:,} of {self.cap.size:,} {loader.UNITS[self.cap.unit]}"
        if not self.loaded.is_whole:
            return f"{figures}; over the cap by {self.binds}"
        return f"{figures}; room for about {units.count(self.headroom, 'more entry', 'more entries')}"


def measure(listing: Index, cap: Cap) -> Gauge:
    loaded = loader.load(listing.store.index, cap)
    kept: dict[int, str] = {}
    for number, text in loaded.kept:  # a lone CR can make two of one line
        kept[number] = f"{kept[number]}\r{text}" if number in kept else text

    def is_seen(pointer: Pointer) -> bool:
        return listing.lines[pointer.line - 1][pointer.start : pointer.end] in kept.get(pointer.line, "")

    unseen = [p for p in listing.pointers if not is_seen(p) and (p.line not in kept or "\ufffd" not in kept[p.line])]
    hidden = set(unseen)
    seen = {note for pointer in listing.pointers if pointer not in hidden for note in pointer.notes}
    sizes = sorted(cap.measure(text) + 1 for number, text in loaded.counted if number in listing.by_line)
    entry_size = sizes[len(sizes) // 2] if sizes else _USUAL_ENTRY
    return Gauge(cap, loaded, entry_size, [p for p in unseen if not p.notes or not seen.issuperset(p.notes)])
