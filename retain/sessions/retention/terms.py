"""The terms of one plan, with every age resolved into an instant."""

from datetime import datetime, timedelta

import msgspec

from retain.base import units
from retain.base.errors import UsageError
from retain.base.state import Instant
from retain.sessions.policy import Policy
from retain.sessions.retention import projects
from retain.sessions.session import Place, Session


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


# Which cutoff holds for a session, given the windows of its project and its rules.


class Cutoffs:
    def __init__(self, policy: Policy, terms: Terms, now: datetime) -> None:
        self._terms = terms
        self._as_of = terms.as_of or now
        self._projects = ProjectWindows(policy)
        self._rules = {
            name: units.parse_window(rule.older_than) for name, rule in policy.rules.items() if rule.older_than
        }
        self._has_own_windows = bool(self._rules or policy.projects)

    def cutoff(self, session: Session) -> datetime | None:
        """None means for ever. A session moves as one, so where its windows differ the longest holds."""
        if not self._has_own_windows:
            return self._terms.cutoff
        by_place = [self._projects.closest(place) for place in session.places]
        windows = [window for window in by_place if window is not None]
        windows += [self._rules[file.rule] for file in session.files if file.rule in self._rules]
        if timedelta.max in windows:
            return None
        cutoffs = [self._as_of - window for window in windows]
        # The default gives way to the window of the lead's rule, or to windows for all of the session's projects.
        # Among sidecars alone none leads, so each needs a window of its own.
        leads = session.files if session.has_only_sidecars else [session.lead]
        all_places_have_windows = bool(by_place) and None not in by_place
        replaces_default = all(file.rule in self._rules for file in leads) or all_places_have_windows
        if self._terms.bound or not replaces_default:
            cutoffs.append(self._terms.cutoff)
        return min(cutoffs)


class ProjectWindows:
    """The windows that a policy gives to projects."""

    def __init__(self, policy: Policy) -> None:
        self._agent = policy.client
        self._windows = {name: units.parse_window(project.older_than) for name, project in policy.projects.items()}

    def closest(self, place: Place) -> timedelta | None:
        """The window of the project that fits the place best, if any fits."""
        ranked = ((projects.closeness(name, place, self._agent), window) for name, window in self._windows.items())
        closeness, window = max(ranked, default=(0, None))
        return window if closeness else None
