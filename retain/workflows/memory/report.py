"""`retain memory report`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.memory.history import recorder
from retain.memory.history.timeline import Timeline
from retain.memory.index import gauge
from retain.memory.index.gauge import Gauge
from retain.memory.index.parsed import Index
from retain.memory.notes import kinds
from retain.memory.notes.store import encode
from retain.memory.report import growth, similarity
from retain.memory.report.growth import Growth
from retain.system import units
from retain.workflows.memory.reading import read_existing_store
from retain.workflows.memory.stores import Stores


@dataclass
class Share:
    """What one kind of note takes of the index."""

    notes: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    lines: float = 0
    bytes: float = 0


class IndexReport(NamedTuple):
    gauge: Gauge
    kinds: dict[str, Share]
    growth: Growth
    duplicates: list[tuple[str, str]]
    stale_descriptions: list[str]


def report(home: Stores, path: Path) -> IndexReport:
    store, cap = read_existing_store(path), Cap(*home.settings.cap)
    listing, shares, seen = Index(store), {kind: Share() for kind in kinds.HEADINGS}, set()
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
        grown, stale = growth.measure(line, cap, units.now()), similarity.stale_descriptions(line)
    return IndexReport(gauge.measure(listing, cap), shares, grown, similarity.duplicates(store), stale)
