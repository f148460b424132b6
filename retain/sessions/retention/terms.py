"""The terms of one plan, with every age resolved into an instant."""

from datetime import datetime, timedelta

import msgspec

from retain.base import units
from retain.base.errors import UsageError
from retain.base.state import Instant
from retain.sessions.policy import Policy


class Terms(msgspec.Struct, frozen=True):
    cutoff: Instant
    as_of: Instant | None = None  # the clock for the windows of projects and rules, where the policy has any
    bound: bool = False  # the user named this cutoff, so other windows may only keep a session longer
    projects: tuple[str, ...] = ()
    keep_last: int | None = None  # None keeps the newest session of each project that still exists


def resolve(policy: Policy, now: datetime, window: timedelta | None = None, before: datetime | None = None) -> Terms:
    now = now.replace(microsecond=0)
    cutoff = (before or now - (policy.window if window is None else window)).replace(microsecond=0)
    if cutoff > now:
        raise UsageError(f"The cutoff {units.iso(cutoff)} is in the future. Give a date that has passed.")
    has_windows = policy.projects or any(rule.older_than for rule in policy.rules.values())
    is_bound = before is not None or window is not None
    return Terms(cutoff, now if has_windows else None, is_bound, keep_last=policy.newest_to_keep)
