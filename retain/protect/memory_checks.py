"""Whether each store is whole, and loads."""

from retain.base import shell, units
from retain.memory.check.command import ONLY_URGENT
from retain.memory.check.findings import Report
from retain.memory.check.rules import LOSSES, RULES
from retain.memory.stores import open_stores
from retain.protect.check import MEMORY, Check, folder_flags
from retain.protect.facts import Facts


def judge(facts: Facts) -> Check:
    failing = [report for report in facts.reports if report.fails(strict=False) or _loss_in(report)]
    if not facts.reports:
        return Check(MEMORY, True, "There are no notes yet.")
    if not failing:
        return Check(MEMORY, True, f"No error in {units.count(len(facts.reports), 'store')}.")
    from retain.memory.check import advice  # late, like all that only a store with an error needs

    gravest = min(failing, key=lambda report: (not _loss_in(report), list(RULES).index(_first_rule(report))))
    path, stores = gravest.index.store.path, open_stores(facts.folder.root, facts.folder.agent.name)
    why = f"{RULES[_first_rule(gravest)].what}, in {path.parent.name if path.name == 'memory' else path}."
    if len(failing) > 1:
        why += f" It is the first of {len(failing):,} stores with faults."
    mendable = advice.first_fix(stores, gravest, ONLY_URGENT)
    if mendable and mendable.fix:
        return Check(MEMORY, False, why, shell.command(*mendable.fix))
    check = shell.command("retain", "memory", "check", "--all", *folder_flags(facts.folder))
    return Check(MEMORY, False, f"{why} `{check}` says what to do.")


def _loss_in(report: Report) -> str | None:
    return next((finding.rule for finding in report.findings if finding.rule in (*LOSSES, "project-moved")), None)


def _first_rule(report: Report) -> str:
    """A loss comes before the faults that follow from it."""
    return _loss_in(report) or report.findings[0].rule
