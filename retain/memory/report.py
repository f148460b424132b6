"""`retain memory report`."""

from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.base import units
from retain.memory import descriptions, shares, similarity
from retain.memory.history import recorder
from retain.memory.history.timeline import Timeline
from retain.memory.index import gauge, growth
from retain.memory.index.gauge import Gauge
from retain.memory.index.growth import Growth
from retain.memory.index.parsed import Index
from retain.memory.reading import read_existing_store
from retain.memory.shares import Share
from retain.memory.stores import Stores


class IndexReport(NamedTuple):
    gauge: Gauge
    kinds: dict[str, Share]
    growth: Growth
    duplicates: list[tuple[str, str]]
    stale_descriptions: list[str]


def report(stores: Stores, path: Path) -> IndexReport:
    store = read_existing_store(path)
    index = Index(store)
    cap = Cap.of(stores.settings)
    with recorder.opened(stores.claude_dir) as history:
        timeline = Timeline(history.history, history.head(path), store)
        return IndexReport(
            gauge=gauge.measure(index, cap),
            kinds=shares.by_kind(index),
            growth=growth.measure(timeline, cap, units.now()),
            duplicates=similarity.duplicates(store),
            stale_descriptions=descriptions.stale(timeline),
        )
