"""`retain memory report`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from retain import units
from retain.claude.loader import Cap
from retain.memory import gauge, growth, kinds, likeness, recorder
from retain.memory.gauge import Gauge
from retain.memory.growth import Growth
from retain.memory.listing import Listing
from retain.memory.store import encode
from retain.memory.timeline import Timeline
from retain.workflows.indexing import existing
from retain.workflows.stores import Home


@dataclass
class Share:
    """What one kind of note takes of the index."""

    notes: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    lines: float = 0
    bytes: float = 0


class Makeup(NamedTuple):
    gauge: Gauge
    kinds: dict[str, Share]
    growth: Growth
    duplicates: list[tuple[str, str]]
    stale_descriptions: list[str]


def report(home: Home, path: Path) -> Makeup:
    store, cap = existing(path), Cap(*home.settings.cap)
    listing, shares, seen = Listing(store), {kind: Share() for kind in kinds.HEADINGS}, set()
    for number, found in listing.by_line.items():
        names = [name for pointer in found if pointer.listed for name in pointer.notes if name in store.notes]
        for name in names:
            kind = kinds.of(store.notes[name])
            share = shares[kind.name]
            share.lines += 1 / len(names)
            share.bytes += (len(encode(listing.lines[number - 1])) + 1) / len(names)
            if name not in seen:
                seen.add(name)
                share.notes.append(name)
                share.guessed += [name] if kind.is_guess else []
    with recorder.opened(home.claude_dir) as history:
        line = Timeline(history.history, history.head(path), store)
        grown, stale = growth.measure(line, cap, units.now()), likeness.stale_descriptions(line)
    return Makeup(gauge.measure(listing, cap), shares, grown, likeness.duplicates(store), stale)
