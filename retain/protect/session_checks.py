"""Whether the archive holds all that is in place, and that the client could delete."""

from datetime import datetime, timedelta

from retain.archive.copies import copying
from retain.base import units
from retain.protect import archive_checks
from retain.protect.check import COPIES, Check, init_command
from retain.protect.facts import Facts
from retain.schedule import run_log
from retain.sessions.retention.copying import ToCopy

# The client writes its last lines as a session ends, which can be after the hook has made the copy.
_JUST_WRITTEN = timedelta(minutes=5)
_LATE_RUN = timedelta(days=1)  # a daily run may come this much later, on a machine that was asleep


def judge(facts: Facts) -> Check:
    folder = facts.folder
    if not folder.config.archive:
        return Check(COPIES, False, "What the client deletes is gone for good.", init_command(folder))
    if facts.lacking is None:
        if not folder.config.copy_recent:
            return Check(COPIES, False, "Copies are off, and cannot be turned on without the archive.")
        return Check(COPIES, None, facts.copies_fault or "The archive cannot be looked at.")
    if not folder.config.copy_recent:
        why = f"Copies are off, and the archive lacks {describe(facts.lacking)}."
        if not facts.lacking:
            why = "Copies are off, so the next session will have none."
        return _not_fine(facts, why)
    late = [item for item in facts.lacking if not _has_had_no_chance(facts, item)]
    if late:
        return _not_fine(facts, f"The archive lacks the present state of {describe(late)}.")
    if facts.found.unreadable:
        return Check(COPIES, False, f"Cannot read {units.some(facts.found.unreadable, 2)}. Check the permissions.")
    if left_out := copying.left_out(facts.found):
        why = "retain follows no link, and records no name that is not UTF-8."
        return Check(COPIES, False, f"No copy is made of {units.some(left_out, 2)}: {why}")
    if facts.lacking:
        return Check(COPIES, True, f"All is copied but {describe(facts.lacking)}, for which the next copy is due.")
    return Check(COPIES, True, "The archive holds every session as it is now.")


def fix(facts: Facts) -> str | None:
    """The command that turns copies on and makes them. None if the archive could not take them."""
    if not archive_checks.judge(facts).ok or facts.lacking is None or _lacks_room(facts):
        return None
    # An earlier approval does not cover copies, and would leave the schedule in need of a new one.
    is_outdated = facts.schedule is not None and not facts.schedule.approval.scope.copy_recent
    return init_command(facts.folder, "--copy-recent", *["--schedule"] if is_outdated else [])


def describe(items: list[ToCopy]) -> str:
    """Such as "12 sessions and 3 other files"."""
    sessions = [item for item in items if item.has_transcript]
    other_files = sum(len(item.files) for item in items) - sum(len(item.files) for item in sessions)
    if not other_files:
        return units.count(len(sessions), "session")
    if not sessions:
        return units.count(other_files, "file")
    return f"{units.count(len(sessions), 'session')} and {units.count(other_files, 'other file')}"


def _not_fine(facts: Facts, why: str) -> Check:
    if _lacks_room(facts):
        why += " Make room in the archive first."
    return Check(COPIES, False, why, fix(facts))


def _lacks_room(facts: Facts) -> bool:
    """How well the copies would compress is not known, so a compressed archive is given the benefit of the doubt."""
    assert facts.where and facts.lacking is not None
    return not facts.where.compress and sum(item.new_bytes for item in facts.lacking) > facts.where.volume.free


def _has_had_no_chance(facts: Facts, item: ToCopy) -> bool:
    """Whether nothing could have copied it yet, so that the lack is no sign of a fault."""
    now, liveness = facts.holds.now, facts.holds.liveness
    last_run = _last_good_run(facts)
    if item.is_damaged or (last_run and item.written < last_run):
        return False
    if abs(now - item.written) < _JUST_WRITTEN:
        return True
    if item.key in liveness.live or item.key in liveness.unsure:
        return True
    return facts.period is not None and abs(now - item.written) < facts.period + _LATE_RUN


def _last_good_run(facts: Facts) -> datetime | None:
    """When the last scheduled run began that should have copied everything."""
    if not facts.schedule or not facts.schedule.approval.scope.copy_recent:
        return None
    for run in reversed(facts.health.records):
        if run.outcome in (run_log.MOVED, run_log.NOTHING) and facts.schedule.approval.at <= run.at <= facts.holds.now:
            return run.at
    return None
