"""One step of a store's history, for people and as JSON."""

from retain.agents.claude import loader
from retain.agents.claude.paths import INDEX
from retain.cli.ui.page import BOLD, Page
from retain.memory.history.timeline import Step, Timeline
from retain.system import units
from retain.workflows.memory.stores import Stores


def step_json(home: Stores, line: Timeline, step: Step) -> dict[str, object]:
    meta = step.new.snapshot.meta if step.new.snapshot else None
    loaded = loader.load(line.data(step.new, INDEX), loader.Cap(*home.settings.cap))
    return {
        "snapshot": step.new.snapshot and step.new.snapshot.short,
        "at": meta and meta.at,
        "reason": meta and meta.reason,
        "session": meta and meta.session,
        "alarm": bool(meta and meta.alarm),
        "added": step.added,
        "changed": step.changed,
        "removed": step.removed,
        "pointers_gained": step.pointers[0],
        "pointers_lost": step.pointers[1],
        "index": {"lines": len(loaded.counted), "size": loaded.size},
    }


def show_step(page: Page, home: Stores, line: Timeline, step: Step, focus: str | None) -> None:
    taken = step.new.snapshot
    page.gap()
    page.raw(
        f"{taken.short}  {units.iso(taken.meta.at)}  {taken.meta.reason}" if taken else "Now, not yet recorded", BOLD
    )
    if taken and taken.meta.session:
        page.raw(f"  first seen in session {taken.meta.session}")
    labels = ("added", "changed", "removed", "pointers gained", "pointers lost")
    for label, names in zip(labels, (step.added, step.changed, step.removed, *step.pointers), strict=True):
        if names:
            page.say(
                f"{label}: {units.some(sorted(names, key=lambda name: name != focus), 8)}", indent="  ", hanging="  "
            )
    loaded = loader.load(line.data(step.new, INDEX), loader.Cap(*home.settings.cap))
    page.raw(
        f"  index: {units.count(len(loaded.counted), 'line')}, size {loaded.size:,}"
        + ("; alarm raised" if taken and taken.meta.alarm else "")
    )
