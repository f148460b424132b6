"""One step of a store's history, for people and as JSON."""

from retain.agents.claude import loader
from retain.agents.claude.loader import Loaded
from retain.base import units
from retain.cli.ui.page import BOLD, Page
from retain.memory.history.timeline import Step, Timeline
from retain.memory.stores import Stores

_MOST_NAMES = 8


def step_json(stores: Stores, timeline: Timeline, step: Step) -> dict[str, object]:
    snapshot, loaded = step.new.snapshot, _index_after(stores, timeline, step)
    gained, lost = step.pointers if timeline.store.has_an_index else ([], [])
    sizes = {name: _sizes(timeline, step, name) for name in step.touched}
    return {
        "snapshot": snapshot.short if snapshot else None,
        "at": snapshot.meta.at if snapshot else None,
        "reason": step.reason,
        "session": snapshot.meta.session if snapshot else None,
        "alarm": snapshot.meta.alarm if snapshot else False,
        "added": step.added,
        "changed": step.changed,
        "removed": step.removed,
        "sizes": {name: {"before": before, "after": after} for name, (before, after) in sizes.items()},
        "gutted": sorted(snapshot.meta.gutted or {}) if snapshot else [],
        "outside": step.outside,
        "pointers_gained": gained,
        "pointers_lost": lost,
        "index": {"lines": len(loaded.counted), "size": loaded.size},
    }


def show_step(page: Page, stores: Stores, timeline: Timeline, step: Step, focus: str | None) -> None:
    """`focus` is the file that the user asked about, which comes first in each list."""
    snapshot = step.new.snapshot
    page.gap()
    if snapshot:
        page.raw(f"{snapshot.short}  {units.iso(snapshot.meta.at)}  {snapshot.meta.reason}", BOLD)
    else:
        page.raw("Now, not yet recorded", BOLD)
    if snapshot and snapshot.meta.session:
        page.raw(f"  first seen in session {snapshot.meta.session}")
    gained, lost = step.pointers if timeline.store.has_an_index else ([], [])
    lists = {
        "added": step.added,
        "changed": step.changed,
        "removed": step.removed,
        "outside the store": step.outside,
        "pointers gained": gained,
        "pointers lost": lost,
    }
    for label, names in lists.items():
        if names:
            focus_first = sorted(names, key=lambda name: name != focus)
            if label in ("added", "changed", "removed"):
                focus_first[:_MOST_NAMES] = [_with_sizes(timeline, step, name) for name in focus_first[:_MOST_NAMES]]
            page.say(f"{label}: {units.some(focus_first, _MOST_NAMES)}", indent="  ", hanging="  ")
    if not timeline.store.has_an_index:
        return
    loaded = _index_after(stores, timeline, step)
    alarm = "; alarm raised" if snapshot and snapshot.meta.alarm else ""
    page.raw(
        f"  index: {units.count(len(loaded.counted), 'line')}, {loaded.size:,} {loader.UNITS[stores.cap.unit]}{alarm}"
    )


def _sizes(timeline: Timeline, step: Step, name: str) -> tuple[int | None, int | None]:
    """In bytes, before and after. One that is damaged is None."""
    return timeline.size(step.old, name), timeline.size(step.new, name)


def _with_sizes(timeline: Timeline, step: Step, name: str) -> str:
    """`a.md (2.1 kB to 40 B)`, or one size for a file that came or went."""
    sizes = zip((step.old, step.new), _sizes(timeline, step, name), strict=True)
    known = ["damaged" if size is None else units.size(size) for version, size in sizes if name in version.files]
    return f"{name} ({' to '.join(known)})"


def _index_after(stores: Stores, timeline: Timeline, step: Step) -> Loaded:
    return loader.load(timeline.index_text(step.new.index_id), stores.cap)
