"""What the hooks say of notes that have vanished, or have lost most of their text."""

from collections.abc import Collection
from pathlib import Path

from retain.base import units
from retain.base.printable import printable
from retain.memory import told
from retain.memory.check.rules import Finding, RuleSelection
from retain.memory.history import losses
from retain.memory.history.losses import Losses
from retain.memory.stores import Stores

RULES = ("note-vanished", "note-gutted")
_MOST_STORES, _MOST_NAMES = 3, 3  # in one message


def at_session_start(stores: Stores, own: Path) -> list[str]:
    """An emptied store is told in every session, and a smaller loss once. The check of `own` tells of its alarm."""
    lost = {path: losses.recorded(meta, units.now()) for path, meta in stores.newest_records().items()}
    alarmed = [path for path, found in lost.items() if found.alarm and path != own]
    lines = [_about_an_emptied(stores, path) for path in alarmed[:_MOST_STORES]]
    worth_telling = {path: _worth_telling(stores, path, found) for path, found in lost.items() if found.lost}
    news = told.news(stores.claude_dir, {str(path): files for path, files in worth_telling.items() if files})
    paths = sorted(map(Path, news), key=lambda path: path != own)
    for path in paths[:_MOST_STORES]:
        whose = "This project's memory" if path == own else stores.title(path)
        lines.append(
            f"{whose} lost text. {_what(lost[path], news[str(path)])} To bring it back: {way_back(stores, path)}"
        )
    if len(paths) > _MOST_STORES:
        more = units.count(len(paths) - _MOST_STORES, "more store")
        lines.append(f"{more} lost text too. `retain memory check --all` names the notes.")
    return lines


def after_write(stores: Stores, store: Path, findings: list[Finding], news: Collection[str]) -> list[str]:
    """For the agent. `news` names the files that this write, or this snapshot, is about."""
    found = [finding for finding in findings if finding.rule in RULES and finding.subject in news]
    gone = [finding.subject for finding in found if finding.rule == "note-vanished"]
    gutted = [finding for finding in found if finding.rule == "note-gutted"]
    parts = [f"{finding.subject} has lost most of its text. {finding.message}" for finding in gutted[:_MOST_NAMES]]
    if len(gutted) > _MOST_NAMES:
        parts.append(f"So have {len(gutted) - _MOST_NAMES:,} more.")
    if gone:
        parts.append(f"Gone: {units.some(gone, _MOST_NAMES)}.")
    if not parts:
        return []
    return [
        f"{printable(' '.join(parts))} No other note has that text. Unless the user asked for this, put the text back, "
        f"or tell the user that this command restores it: {way_back(stores, store)}"
    ]


def _worth_telling(stores: Stores, path: Path, found: Losses) -> losses.Since:
    selection = RuleSelection(stores.settings, path)
    by_rule = {"note-vanished": {} if found.alarm else found.gone, "note-gutted": found.gutted}
    return {
        name: since
        for rule, files in by_rule.items()
        for name, since in files.items()
        if selection.keeps(Finding(rule, name))
    }


def _what(found: Losses, names: Collection[str]) -> str:
    kinds = {"Gone": sorted(found.gone.keys() & names), "Cut short": sorted(found.gutted.keys() & names)}
    return printable(" ".join(f"{kind}: {units.some(files, _MOST_NAMES)}." for kind, files in kinds.items() if files))


def way_back(stores: Stores, path: Path) -> str:
    from retain.memory.check import advice  # late, since only a loss needs it

    return advice.way_back(stores, path)


def _about_an_emptied(stores: Stores, path: Path) -> str:
    are_instructions = path == stores.claude_dir
    what = "Most of your instruction files are gone" if are_instructions else "Another store has lost most of its notes"
    return f"{what}. To bring them back: {way_back(stores, path)}"
