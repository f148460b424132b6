"""`retain memory check`."""

import os
from collections.abc import Iterator
from pathlib import Path

from retain import folders, fs, units
from retain.claude import stores
from retain.config import Checks
from retain.errors import RetainError, UsageError
from retain.memory import check, findings
from retain.memory import store as storage
from retain.memory.check import Report
from retain.memory.findings import Finding, Selection
from retain.memory.listing import Listing
from retain.memory.store import Store
from retain.workflows.stores import Home

# Those that lose knowledge or hide it. The hooks and `status` run no others.
URGENT = ("store-emptied", "store-broken", "index-unreadable", "index-over-cap", "index-near-cap", "pointer-not-loaded",
          "pointer-lost", "dangling-pointer", "unreferenced-note", "tier-over-budget")  # fmt: skip
ONLY_URGENT = Checks(disable=tuple(rule for rule in findings.RULES if rule not in URGENT))


def check_chosen(home: Home, given: Path | None, every: bool, rules: Checks) -> list[Report]:
    if fault := findings.misspelled(rules):
        raise UsageError(f"In --enable or --disable, {fault}.")
    return [check_store(home, path, rules) for path in home.chosen(given, every)]


def check_store(home: Home, path: Path, rules: Checks) -> Report:
    selection = Selection(home.settings, path, rules)
    known = []
    try:
        store = storage.read(path)
    except RetainError as error:
        store = Store(path, {})
        known.append(Finding("store-broken", str(path), str(error)))
    if fs.exists(path) and not fs.is_folder(path):
        what = f"a broken link to {fs.plain(os.readlink(fs.extended(path)))}" if fs.is_link_at(path) else "not a folder"
        known.append(Finding("store-broken", str(path), f"It is {what}."))
    listing = Listing(store)
    if not known and os.path.exists(folders.history_dir()):
        known += _losses(home, listing)
    if "store-stranded" in selection.rules:
        known += _stranded(home, store)
    return check.check(listing, home.settings, selection, units.now().astimezone().date(), known)


def _stranded(home: Home, store: Store) -> Iterator[Finding]:
    projects = (
        stores.project_paths(store.path.parent, home.projects) if store.notes and store.path.name == "memory" else []
    )
    if projects and not any(map(os.path.isdir, projects)):
        yield Finding("store-stranded", projects[0], "It may have been moved or renamed. No session loads these notes.")


def _losses(home: Home, listing: Listing) -> Iterator[Finding]:
    from retain.memory import mend, recorder

    path = listing.store.path
    try:
        with recorder.opened(home.claude_dir) as history:
            lost = history.losses(listing.store)
    except RetainError as error:
        yield Finding("history-unreadable", str(path), str(error))
        return
    if lost.alarm:
        since = units.when(min(lost.gone.values()))
        yield Finding(
            "store-emptied",
            str(path),
            f"{units.count(len(lost.gone), 'file')} gone, first seen {since}. To bring them back:\n"
            f"  {home.command('restore', path)}\n"
            "If that was meant, `retain memory snapshot --accept` ends the alarm.",
        )
    yield from (Finding("pointer-lost", name) for name in mend.lost(listing, lost.dropped))
