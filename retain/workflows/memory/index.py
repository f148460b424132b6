"""`retain memory index`, and the same mending from a hook."""

from pathlib import Path
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.errors import RetainError
from retain.memory.check import index_rules
from retain.memory.edit import lift, mend, rebuild
from retain.memory.edit.mend import Mended
from retain.memory.history import recorder
from retain.memory.history.recorder import Change, Recorder, StaleError
from retain.memory.history.timeline import Timeline
from retain.memory.index import gauge
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes import store as storage
from retain.memory.notes.store import Store
from retain.system import fs, units
from retain.workflows.memory.stores import Stores

MEND, REBUILD, TIERED = "mend", "rebuild", "tiered"
_TRIES = 4
_TIER_FILL = 0.8  # of its budget, so that the loaded tier can grow before the check objects


class Indexing(NamedTuple):
    change: Change
    mended: Mended


def read_existing_store(path: Path) -> Store:
    if not fs.is_folder(path):
        raise RetainError(f"There is no store {path}. Name one with --store, or see `retain memory check --all`.")
    store = storage.read(path)
    for finding in index_rules.unreadable(Index(store)):
        raise RetainError(f"Cannot work on {path / finding.subject}. {finding.message}")
    return store


def prepare(home: Stores, path: Path, mode: str, lifting: bool) -> Indexing:
    with recorder.opened(home.claude_dir) as history:
        return _derive(home, history, read_existing_store(path), mode, lifting)


def _derive(home: Stores, history: Recorder, base: Store, mode: str, lifting: bool) -> Indexing:
    cap, settings = Cap(*home.settings.cap), home.settings
    lost = history.losses(base)
    if lost.alarm:
        raise RetainError(
            f"{base.path} has lost most of its notes. Mend that first:\n  {home.command('restore', base.path)}"
        )
    line = Timeline(history.history, history.head(base.path), base)
    mended = mend.mend(base.edited(lift.lift(Index(base))) if lifting else base, lost.dropped, line, cap)
    store = mended.store
    if mode == MEND and CATALOG in store.files and store.notes.keys() - Index(store).in_catalog:
        store = store.edited({CATALOG: rebuild.catalog(store)})
    generate, percent = (
        (rebuild.tiered, settings.tier_percent * _TIER_FILL)
        if mode == TIERED
        else (rebuild.rebuild, settings.warn_percent - 5)
    )
    # Until a second run would give the same bytes.
    for _ in range(_TRIES if mode != MEND else 0):
        store, previous = generate(store, cap, max(percent, 1)), store
        if store.files == previous.files:
            break
    _verify(Index(base), Index(store))
    edits = {
        name: store.files.get(name)
        for name in {*base.files, *store.files}
        if store.files.get(name) or name in base.files
    }
    change = Change(base, edits, f"index {mode}")
    return Indexing(change._replace(edits=change.real), mended)


def _verify(before: Index, after: Index) -> None:
    """Names in, names out."""
    kept = after.indexed | after.in_catalog
    lost = sorted((before.indexed - kept - {CATALOG}) | set(after.unreferenced))
    invented = sorted({p.target for p in after.dangling} - {p.target for p in before.dangling})
    if lost or invented:
        raise RetainError(
            f"The new index would be wrong about {units.some(lost + invented)}, so nothing was written. "
            "Look for an unclosed code fence or comment in the index, or add the line by hand."
        )


def mend_from_hook(home: Stores, path: Path, session: str | None) -> list[str]:
    """Returns the notes whose lines were mended. From 80% of the cap the agent may be trimming, so we only report."""
    cap = Cap(*home.settings.cap)
    with recorder.opened(home.claude_dir, session) as history, recorder.locked():
        for _ in range(_TRIES):
            try:
                base = read_existing_store(path)
                if gauge.measure(Index(base), cap).share >= gauge.CLIENT_NUDGE:
                    break
                change, mended = _derive(home, history, base, MEND, lifting=False)
                if change.edits and gauge.measure(Index(change.after), cap).loaded.is_whole:
                    history.write(change)
                    return sorted({*mended.repaired, *mended.brought_back, *mended.added})
                break
            except StaleError:
                continue
            except RetainError:  # the check that follows reports the cause
                break
    return []
