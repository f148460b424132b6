"""Showing a change to a store, asking, and writing it."""

import difflib
from contextlib import AbstractContextManager, nullcontext

from retain.agents.claude.loader import Cap
from retain.cli.ui import consent
from retain.cli.ui.page import GREEN, RED, Page
from retain.cli.views import gauge_view
from retain.memory.history.recorder import Change
from retain.memory.index import gauge
from retain.memory.index.parsed import Index
from retain.memory.notes.store import GENERATED
from retain.system import units
from retain.workflows.memory.snapshot import write_changes
from retain.workflows.memory.stores import Stores

_MOST_NAMES = 12


def diff_lines(name: str, old: bytes, new: bytes) -> list[str]:
    if b"\0" in old or b"\0" in new:
        return [f"{name} is not text, and differs"]
    before, after = (data.decode("utf-8-sig", errors="replace").splitlines() for data in (old, new))
    return list(difflib.unified_diff(before, after, name, name, n=1, lineterm="")) or [f"{name}: only line ends differ"]


def show_diff(page: Page, lines: list[str]) -> None:
    for line in lines:
        page.raw(line, {"+": GREEN, "-": RED}.get(line[:1], ""))


def kinds(change: Change) -> dict[str, list[str]]:
    edits, had = change.real, change.base.files
    return {
        "added": sorted(name for name in edits if name not in had),
        "changed": sorted(name for name, data in edits.items() if name in had and data is not None),
        "removed": sorted(name for name, data in edits.items() if data is None),
    }


def render(page: Page, home: Stores, change: Change) -> None:
    """Whole files by name, the others as a diff, and the index's headroom afterwards."""
    listed = kinds(change)
    page.raw(f"Store      {change.base.path}")
    page.facts((kind.capitalize(), units.some(names, _MOST_NAMES)) for kind, names in listed.items() if names)
    for name in sorted({*listed["changed"], change.base.index_name} & change.real.keys()):
        if not name.startswith(GENERATED):
            page.gap()
            show_diff(page, diff_lines(name, change.base.files.get(name, b""), change.real[name] or b""))
    page.heading("The index afterwards")
    after = gauge.measure(Index(change.after), Cap(*home.settings.cap))
    gauge_view.both_axes(page, after)
    page.warnings(
        [
            f"It is over the cap, so these do not load: {units.some(after.not_loaded)}. "
            "`retain memory index --rebuild` fits it."
        ]
        if not after.loaded.is_whole
        else []
    )


def carry_out(
    page: Page,
    home: Stores,
    changes: list[Change],
    question: str,
    *,
    yes: bool,
    as_json: bool,
    around: AbstractContextManager[None] | None = None,
) -> dict[str, object]:
    """Several changes are shown as one. Returns the keys of the JSON answer."""
    whole = changes[0]._replace(edits={name: data for change in changes for name, data in change.edits.items()})
    snapshot = None
    if whole.real:
        render(page, home, whole)
        consent.require(page, question, yes=yes, as_json=as_json)
        with around or nullcontext():
            snapshot = write_changes(home, changes)
    index = gauge_view.gauge_json(gauge.measure(Index(whole.after), Cap(*home.settings.cap)))
    return {
        "store": whole.base.path,
        "written": bool(whole.real),
        **kinds(whole),
        "snapshot": snapshot and snapshot.short,
        "index": index,
    }
