"""What each kind of note takes of the index."""

from dataclasses import dataclass, field

from retain.memory.index.parsed import Index
from retain.memory.notes import kinds
from retain.memory.notes.kinds import Kind
from retain.memory.notes.store import encode


@dataclass
class Share:
    notes: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)  # those of the notes whose kind is a guess
    lines: float = 0
    bytes: float = 0


def by_kind(index: Index) -> dict[str, Share]:
    """A line that lists several notes is divided evenly among them."""
    notes = index.store.notes
    shares = {kind: Share() for kind in kinds.HEADINGS}
    kind_of: dict[str, Kind] = {}
    for number in index.by_line:
        names = [name for pointer in index.listed(number) for name in pointer.notes if name in notes]
        line_size = len(encode(index.lines[number - 1] + "\n"))
        for name in names:
            if name not in kind_of:
                kind_of[name] = kinds.of(notes[name])
            share = shares[kind_of[name].name]
            share.lines += 1 / len(names)
            share.bytes += line_size / len(names)
    for name, kind in kind_of.items():
        shares[kind.name].notes.append(name)
        if kind.is_guess:
            shares[kind.name].guessed.append(name)
    return shares
