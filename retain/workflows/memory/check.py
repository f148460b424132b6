"""`retain memory check`."""

import os
from collections.abc import Iterator
from pathlib import Path

from retain.agents.claude import stores
from retain.config import Checks
from retain.errors import RetainError, UsageError
from retain.memory.check import run
from retain.memory.check.rules import RULES, Finding, RuleSelection, misspelled
from retain.memory.check.run import Report
from retain.memory.index.parsed import Index
from retain.memory.notes import store as storage
from retain.memory.notes.store import Store
from retain.system import fs, own_folders, units
from retain.workflows.memory.stores import Stores

# Those that lose knowledge or hide it. The hooks and `status` run no others.
URGENT = ("store-emptied", "store-broken", "index-unreadable", "index-over-cap", "index-near-cap", "pointer-not-loaded",
          "pointer-lost", "dangling-pointer", "unreferenced-note", "tier-over-budget")  # fmt: skip
ONLY_URGENT = Checks(disable=tuple(rule for rule in RULES if rule not in URGENT))


def check_chosen(home: Stores, given: Path | None, every: bool, rules: Checks) -> list[Report]:
    if fault := misspelled(rules):
        raise UsageError(f"In --enable or --disable, {fault}.")
    return [check_store(home, path, rules) for path in home.chosen(given, every)]


def check_store(home: Stores, path: Path, rules: Checks) -> Report:
    selection = RuleSelection(home.settings, path, rules)
    known = []
    try:
        store = storage.read(path)
    except RetainError as error:
        store = Store(path, {})
        known.append(Finding("store-broken", str(path), str(error)))
    if fs.exists(path) and not fs.is_folder(path):
        what = f"a broken link to {fs.plain(os.readlink(fs.extended(path)))}" if fs.is_link_at(path) else "not a folder"
        known.append(Finding("store-broken", str(path), f"It is {what}."))
    listing = Index(store)
    if not known and os.path.exists(own_folders.history_dir()):
        known += _losses(home, listing)
    if "store-stranded" in selection.rules:
        known += _stranded(home, store)
    return run.run_checks(listing, home.settings, selection, units.now().astimezone().date(), known)


def _stranded(home: Stores, store: Store) -> Iterator[Finding]:
    projects = (
        stores.project_paths(store.path.parent, home.projects) if store.notes and store.path.name == "memory" else []
    )
    if projects and not any(map(os.path.isdir, projects)):
        yield Finding("store-stranded", projects[0], "It may have been moved or renamed. No session loads these notes.")


def _losses(home: Stores, listing: Index) -> Iterator[Finding]:
    from retain.memory.edit import mend
    from retain.memory.history import recorder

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
