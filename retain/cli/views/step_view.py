"""One step of a store's history, for people and as JSON."""

from retain.agents.claude import loader
from retain.agents.claude.loader import Loaded
from retain.cli.ui.page import BOLD, Page
from retain.memory.history.timeline import Step, Timeline
from retain.memory.notes.store import INDEX
from retain.system import units
from retain.workflows.memory.stores import Stores

_MOST_NAMES = 8


def step_json(stores: Stores, timeline: Timeline, step: Step) -> dict[str, object]:
    snapshot, loaded = step.new.snapshot, _index_after(stores, timeline, step)
    gained, lost = step.pointers
    return {
        "snapshot": snapshot.short if snapshot else None,
        "at": snapshot.meta.at if snapshot else None,
        "reason": step.reason,
        "session": snapshot.meta.session if snapshot else None,
        "alarm": snapshot.meta.alarm if snapshot else False,
        "added": step.added,
        "changed": step.changed,
        "removed": step.removed,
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
    gained, lost = step.pointers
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
            page.say(f"{label}: {units.some(focus_first, _MOST_NAMES)}", indent="  ", hanging="  ")
    loaded = _index_after(stores, timeline, step)
    alarm = "; alarm raised" if snapshot and snapshot.meta.alarm else ""
    page.raw(f"  index: {units.count(len(loaded.counted), 'line')}, size {loaded.size:,}{alarm}")


def _index_after(stores: Stores, timeline: Timeline, step: Step) -> Loaded:
    return loader.load(timeline.data(step.new, INDEX), stores.cap)
