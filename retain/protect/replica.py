"""How old the replica is. This goes by the last push, and makes no connection."""

from datetime import timedelta

from retain.base import fs, units
from retain.base.errors import RetainError
from retain.protect.check import REPLICA, Check, init_command
from retain.protect.facts import Facts
from retain.replica import ledger

_OLDEST = timedelta(days=3)  # or two periods of the schedule, if that is longer
_PUSH = "retain archive push"


def judge(facts: Facts) -> tuple[Check, bool] | None:
    """Also says whether it counts as a second disk. None if there is no replica."""
    spec, archive = facts.folder.config.replica, facts.folder.config.archive
    if not spec or not archive:
        return None
    try:
        known, waiting = ledger.load(spec, fs.real(archive)), ledger.waiting(spec)
    except RetainError as error:
        return Check(REPLICA, None, str(error)), False
    failure = f" The last push failed: {known.problem}" if known.problem else ""
    if not known.whole_at:
        return Check(REPLICA, False, f"{spec} does not have the archive yet.{failure}", _PUSH), False
    age = units.now() - known.whole_at
    why = f"{spec} was brought up to date {_ago(age)}.{failure}"
    is_recent = age <= max(_OLDEST, 2 * (facts.period or timedelta()))
    counts = is_recent and bool(known.is_apart)
    if waiting:
        return Check(REPLICA, False, f"{why} It still has what you pruned or forgot.", _PUSH), counts
    if facts.schedule and facts.schedule.approval.scope.replica != spec:
        approve = init_command(facts.folder, "--schedule")
        return Check(REPLICA, False, f"{why} The schedule's approval does not name it.", approve), counts
    is_fine = is_recent and not known.problem
    return Check(REPLICA, is_fine, why, None if is_fine else _PUSH), counts


def _ago(age: timedelta) -> str:
    if age < timedelta(hours=1):
        return "within the last hour"
    return f"{units.count(age.days, 'day') if age.days else units.count(age.seconds // 3600, 'hour')} ago"
