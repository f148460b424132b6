"""The lines of the checklist, in their order."""

from retain.hooks import evidence
from retain.protect import archive_checks, client_sweep, history, memory_checks, replica, schedule_check, session_checks
from retain.protect.check import HOOKS, SECOND_DISK, Check
from retain.protect.facts import Facts


def judge(facts: Facts) -> list[Check]:
    copied = session_checks.judge(facts)
    replicated, is_a_second_disk = replica.judge(facts) or (None, False)
    disk = archive_checks.judge_disk(facts)
    if is_a_second_disk and not disk.ok:
        disk = Check(SECOND_DISK, True, "The replica would outlive this disk.")
    checks = [
        archive_checks.judge(facts),
        disk,
        *([replicated] if replicated else []),
        copied,
        client_sweep.judge(facts, copied),
        schedule_check.judge(facts),
    ]
    if facts.folder.agent.has_managed_stores:
        checks.append(_hooks(facts))
    if facts.folder.has_a_history:
        checks += [history.judge(facts), memory_checks.judge(facts)]
    return checks


def all_fine(checks: list[Check]) -> bool:
    """What is unknown is not fine."""
    return all(check.ok for check in checks)


def _hooks(facts: Facts) -> Check:
    seen = evidence.judge(facts.folder.root, facts.found.sessions)
    return Check(HOOKS, seen.ok, seen.why, seen.fix)
