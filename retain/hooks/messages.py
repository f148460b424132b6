"""What the hooks tell the user and the agent."""

from collections.abc import Collection
from itertools import groupby
from pathlib import Path
from typing import Any

from retain.agents.claude.loader import Cap
from retain.base import shell, told, units
from retain.base.printable import printable
from retain.memory.check.findings import Report
from retain.memory.check.rules import RULES, Finding, RuleSelection
from retain.memory.history import losses
from retain.memory.history.losses import Losses
from retain.memory.index.gauge import CLIENT_NUDGE
from retain.memory.stores import Stores

_ROOM = Cap(size=9_800)  # The client drops a message of over 10,000 UTF-16 units.
_ROOM_FOR_FINDINGS = 3000  # The cut lines of an index leave this much for what is said above them.
_MOST_NAMES = 8
_MOST_MESSAGES = 5
_MOST_FAULTS = 2

# These findings are told as a list of names, and all others by their messages.
_TOLD_BY_NAME = ("pointer-not-loaded", "pointer-lost", "dangling-pointer", "unreferenced-note", "duplicate-pointer")
# After a write, these are told only of the note that was written.
_ABOUT_A_NOTES_TEXT = ("dead-link", "file-unreadable")
# These are told only of the note that was written too, but of all notes if the index was written.
_ABOUT_A_NOTES_POINTER = ("dangling-pointer", "unreferenced-note", "duplicate-pointer")

_KEEP = "Do not drop or merge pointers to make room: `retain memory index --fit` keeps every line."

_LOSS_RULES = ("note-vanished", "note-gutted")
_MOST_STORES, _MOST_LOST_NAMES = 3, 3  # in one message


def problems(stores: Stores, report: Report) -> list[str]:
    return _one_line_a_rule(stores, report, _worth_telling(report))


def _worth_telling(report: Report) -> list[Finding]:
    """An index near its cap is left out: nothing is lost yet, and an agent that hears of it may drop entries."""
    left_out = ("index-near-cap", *_LOSS_RULES)  # a loss is told only once
    return [finding for finding in report.distinct if finding.rule not in left_out]


def _one_line_a_rule(stores: Stores, report: Report, found: list[Finding]) -> list[str]:
    lines = []
    for name, group in groupby(found, lambda finding: finding.rule):
        findings = list(group)
        if name in _TOLD_BY_NAME:
            detail = units.some([finding.subject for finding in findings], _MOST_NAMES) + "."
        else:
            messages = " ".join(finding.message for finding in findings[:_MOST_MESSAGES])
            detail = printable(" ".join(messages.split()))
        lines.append(f"{RULES[name].what}: {detail}")
    if lines:
        lines[-1] += f" {_next_step(stores, report, {finding.rule for finding in found})}"
    return lines


def _next_step(stores: Stores, report: Report, rules: set[str]) -> str:
    """A hook has no time for previews. A fit works or says why, and `check` tries the other commands."""
    path = report.index.store.path
    if move := next((each.fix for each in report.findings if each.rule == "project-moved"), None):
        return f"To bring its notes and sessions here: {shell.command(*move)}"
    if "store-emptied" in rules:
        return f"To bring them back: {way_back(stores, path)}"
    if rules & {"index-over-cap", "tier-over-budget"}:
        return f"To mend that: {stores.command('index', path, '--fit')}"
    return f"For the way to mend that: {stores.command('check', path)}"


def cut_lines(report: Report) -> str:
    """What the loader cut, so that this session still has it. Where that is too long, the names come first."""
    if not any(finding.rule == "index-over-cap" for finding in report.findings):
        return ""
    loaded, store = report.gauge.loaded, printable(report.index.store.path)
    lines_loaded_whole = 0 if loaded.is_cut_in_first_line else len(loaded.kept)
    cut = loaded.counted[lines_loaded_whole:]
    text = "\n".join(line.text.rstrip() for line in cut)
    if _ROOM.measure(text) < _ROOM.size - _ROOM_FOR_FINDINGS:
        return f"{_KEEP}\nThese lines of the index in {store} were cut:\n{text}"
    names = printable(" ".join(report.gauge.not_loaded))
    return f"{_KEEP}\nRead the index in {store} from line {cut[0].number} for the rest. It names: {names}\n{text}"


def about_mending(names: list[str]) -> list[str]:
    if not names:
        return []
    return [f"Mended the index for {units.some(names)}. Read it again before you edit it, and add no second line."]


def after_write(
    stores: Stores, report: Report, name: str, mended: list[str], faults: list[str], losses: list[str]
) -> str:
    """What the agent hears after it wrote the file `name` in the store."""
    wrote_the_index = name == report.index.store.index_name
    found = [finding for finding in _worth_telling(report) if _concerns(finding, name, wrote_the_index)]
    was_read = not any(finding.rule == "store-broken" for finding in report.findings)
    has_an_index = was_read and not report.index.store.are_instructions
    lines = [*losses, *([f"The memory index has {report.gauge.summary}."] if has_an_index else [])]
    lines += [*about_mending(mended), *faults[:_MOST_FAULTS]]
    unreferenced = Finding("unreferenced-note", name)
    if unreferenced in found:
        found.remove(unreferenced)
        lines.append(f"{printable(name)} has no pointer in the index yet. Add one, or no session will find it.")
    lines += _one_line_a_rule(stores, report, found)
    if report.gauge.share >= CLIENT_NUDGE:
        lines.append(_KEEP)
    return fit("retain: " + "\n".join(lines)) if lines else ""


def _concerns(finding: Finding, written: str, wrote_the_index: bool) -> bool:
    if finding.subject == written:
        return True
    if finding.rule in _ABOUT_A_NOTES_POINTER:
        return wrote_the_index
    return finding.rule not in _ABOUT_A_NOTES_TEXT


def fit(text: str) -> str:
    """The text, cut at a space if the client would drop it for its length."""
    measurable = text.encode(errors="replace").decode()  # A path may hold bytes that are not UTF-8.
    if _ROOM.measure(measurable) <= _ROOM.size:
        return text
    whole_words, _, _ = _ROOM.cut(measurable).rpartition(" ")
    return f"{whole_words} [cut here]"


# What the hooks say of notes that have vanished, or have lost most of their text.


def losses_at_session_start(stores: Stores, own: Path) -> list[str]:
    """An emptied store is told in every session, and a smaller loss once. The check of `own` tells of its alarm."""
    lost = {path: losses.recorded(meta, units.now()) for path, meta in stores.newest_records().items()}
    alarmed = [path for path, found in lost.items() if found.alarm and path != own]
    lines = [_about_an_emptied(stores, path) for path in alarmed[:_MOST_STORES]]
    worth_telling = {path: _losses_worth_telling(stores, path, found) for path, found in lost.items() if found.lost}
    news = {path: told.untold(stores.claude_dir, str(path), files) for path, files in worth_telling.items()}
    paths = sorted((path for path in news if news[path]), key=lambda path: path != own)
    for path in paths[:_MOST_STORES]:
        whose = "This project's memory" if path == own else stores.title(path)
        lines.append(f"{whose} lost text. {_what(lost[path], news[path])} To bring it back: {way_back(stores, path)}")
    if len(paths) > _MOST_STORES:
        more = units.count(len(paths) - _MOST_STORES, "more store")
        lines.append(f"{more} lost text too. `retain memory check --all` names the notes.")
    return lines


def losses_after_write(stores: Stores, store: Path, findings: list[Finding], news: Collection[str]) -> list[str]:
    """For the agent. `news` names the files that this write, or this snapshot, is about."""
    found = [finding for finding in findings if finding.rule in _LOSS_RULES and finding.subject in news]
    gone = [finding.subject for finding in found if finding.rule == "note-vanished"]
    gutted = [finding for finding in found if finding.rule == "note-gutted"]
    parts = [f"{finding.subject} has lost most of its text. {finding.message}" for finding in gutted[:_MOST_LOST_NAMES]]
    if len(gutted) > _MOST_LOST_NAMES:
        parts.append(f"So have {len(gutted) - _MOST_LOST_NAMES:,} more.")
    if gone:
        parts.append(f"Gone: {units.some(gone, _MOST_LOST_NAMES)}.")
    if not parts:
        return []
    return [
        f"{printable(' '.join(parts))} No other note has that text. Unless the user asked for this, put the text back, "
        f"or tell the user that this command restores it: {way_back(stores, store)}"
    ]


def _losses_worth_telling(stores: Stores, path: Path, found: Losses) -> losses.Since:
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
    return printable(
        " ".join(f"{kind}: {units.some(files, _MOST_LOST_NAMES)}." for kind, files in kinds.items() if files)
    )


def way_back(stores: Stores, path: Path) -> str:
    from retain.memory.check import advice  # late, since only a loss needs it

    return advice.way_back(stores, path)


def _about_an_emptied(stores: Stores, path: Path) -> str:
    are_instructions = path == stores.claude_dir
    what = "Most of your instruction files are gone" if are_instructions else "Another store has lost most of its notes"
    return f"{what}. To bring them back: {way_back(stores, path)}"


# Adding to a hook's answer what became of a change that was cut short. The user and the agent both hear of it.


def with_notices(event: str, answer: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    news = [notice for notice in notices if notice not in answer.get("systemMessage", "")]
    text = "\n".join(f"retain: {notice}" for notice in news)
    for_the_user = f"{text}\n{answer.get('systemMessage', '')}".strip()
    specific = answer.get("hookSpecificOutput", {"hookEventName": event})
    for_the_agent = fit(f"{text}\n{specific.get('additionalContext', '')}".strip())
    return {"systemMessage": for_the_user, "hookSpecificOutput": {**specific, "additionalContext": for_the_agent}}
