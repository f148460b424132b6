"""Whether the client's own sweep can cost anything.

It is harmless if its period is long, or if all that it can take has a copy by then.
"""

import math
from datetime import timedelta

from retain.agents.protocol import Sweep
from retain.base import units
from retain.protect import session_checks
from retain.protect.check import CLIENT_SWEEP, Check, init_command
from retain.protect.facts import Facts
from retain.sessions import client_sweep
from retain.sessions.client_sweep import LONG_ENOUGH_DAYS, SUGGESTED_DAYS
from retain.sessions.retention import sweep_risk

_SESSION_ENDS_WITHIN = timedelta(hours=12)  # with no schedule, the next copy comes when a session ends


def judge(facts: Facts, copied: Check) -> Check:
    sweep = facts.sweep
    if not sweep:
        if copied.ok:
            return Check(CLIENT_SWEEP, True, "Whatever this client deletes has a copy.")
        return Check(CLIENT_SWEEP, None, "retain cannot tell when this client deletes sessions.", copied.fix)
    if sweep.days is None:
        return Check(CLIENT_SWEEP, None, "The client's settings cannot be read. See the warning.")
    if not sweep.deletes:
        return Check(CLIENT_SWEEP, True, "The client deletes no session by itself.")
    limits = []
    if sweep.days < math.inf:
        limits.append(f"after {units.count(int(sweep.days), 'day')}")
    if sweep.has_a_count:
        limits.append("beyond its maxCount")
    deletes = f"The client deletes {' and '.join(limits)}"
    if sweep.days >= LONG_ENOUGH_DAYS and not sweep.has_a_count:
        return Check(CLIENT_SWEEP, True, f"{deletes}, as far as retain can see.")
    if copied.ok is None:
        return Check(CLIENT_SWEEP, None, f"{deletes}, and the copies cannot be looked at.")
    if copied.ok and _all_is_copied_in_time(facts, sweep):
        return Check(CLIENT_SWEEP, True, f"{deletes}, and what it takes has a copy.")
    source = f"by {sweep.setting} in {sweep.source}" if sweep.source else "by default"
    if sweep.managed:
        source += ", which only an administrator can change"
    return Check(CLIENT_SWEEP, False, f"{deletes}, {source}.", _fix(facts, sweep))


def _all_is_copied_in_time(facts: Facts, sweep: Sweep) -> bool:
    """Whether what waits for its copy will get it before the sweep comes."""
    next_copy = facts.holds.now + (facts.period or _SESSION_ENDS_WITHIN)
    if sweep.by_records:
        swept = sweep_risk.moments(facts.found.sessions, sweep, facts.holds.now)
        return all(swept[item.key] > next_copy for item in facts.lacking or [] if item.key in swept)
    return all(item.written + timedelta(days=sweep.days or 0) > next_copy for item in facts.lacking or [])


def _fix(facts: Facts, sweep: Sweep) -> str | None:
    folder = facts.folder
    if facts.archive_fault:
        return None  # `init` changes nothing without the archive that is configured
    raising_is_enough = sweep.days_set_elsewhere >= LONG_ENOUGH_DAYS and not sweep.problems and not sweep.has_a_count
    if raising_is_enough and client_sweep.offered_raise(folder, facts.found):
        return init_command(folder, "--client-days", str(SUGGESTED_DAYS))
    return session_checks.fix(facts) if facts.where else init_command(folder)
