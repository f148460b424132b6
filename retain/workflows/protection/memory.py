"""Whether each store is whole, and loads."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from retain.errors import RetainError
from retain.memory.check.rules import RULES
from retain.memory.check.run import Report
from retain.memory.index.parsed import Index
from retain.system import shell, units
from retain.workflows.memory.check import ONLY_URGENT, check_index
from retain.workflows.memory.stores import Stores, open_stores
from retain.workflows.protection.check import MEMORY, Check, folder_flags
from retain.workflows.protection.facts import Facts

_LOSSES = ("store-emptied", "note-vanished", "note-gutted")


def judge(facts: Facts) -> Check:
    failing = [report for report in facts.reports if report.fails(strict=False) or _loss_in(report)]
    if not facts.reports:
        return Check(MEMORY, True, "There are no notes yet.")
    if not failing:
        return Check(MEMORY, True, f"No error in {units.count(len(facts.reports), 'store')}.")
    gravest = min(failing, key=lambda report: (not _loss_in(report), list(RULES).index(_first_rule(report))))
    path, flags = gravest.index.store.path, folder_flags(facts.folder)
    name = path.parent.name if path.name == "memory" else path
    stores = open_stores(facts.folder.root)
    why = f"{RULES[_first_rule(gravest)].what}, in {name}."
    if len(failing) > 1:
        why += f" It is the first of {len(failing):,} stores with faults."
    words = _tried_on_a_preview(stores, gravest)
    if not words:
        check = shell.command("retain", "memory", "check", "--all", *flags)
        return Check(MEMORY, False, f"{why} `{check}` says what to do.")
    return Check(MEMORY, False, why, stores.command(words[0], path, *words[1:]))


def _loss_in(report: Report) -> str | None:
    return next((finding.rule for finding in report.findings if finding.rule in _LOSSES), None)


def _first_rule(report: Report) -> str:
    """A loss comes before the faults that follow from it."""
    return _loss_in(report) or report.findings[0].rule


def _tried_on_a_preview(stores: Stores, report: Report) -> list[str] | None:
    """The words after `retain memory` of the mildest command that would leave this store with no error."""
    previews = _restored if _loss_in(report) else _indexed
    with suppress(RetainError, OSError):  # the command would refuse in the same way
        for words, result in previews(stores, report.index.store.path):
            if not check_index(stores, None, result, ONLY_URGENT).fails(strict=False):
                return words
    return None


def _restored(stores: Stores, path: Path) -> Iterator[tuple[list[str], Index]]:
    from retain.workflows.memory import restore  # late, like all that only a store with an error needs

    change = restore.prepare(stores, path, restore.RestoreRequest(None, None), None).change
    if change.effective:
        yield ["restore"], Index(change.after)


def _indexed(stores: Stores, path: Path) -> Iterator[tuple[list[str], Index]]:
    from retain.workflows.memory import index

    mended = index.prepare(stores, path, index.MEND, lifting=False)
    if mended.change.effective:
        yield ["index"], mended.result
    # A rebuild would be rid of a pointer to a lost note by dropping it, and that mends nothing.
    if mended.result.dangling:
        yield from _restored(stores, path)
        return
    # With --lift, what only the index says is first written into notes.
    yield ["index", "--rebuild", "--lift"], index.prepare(stores, path, index.REBUILD, lifting=True).result
