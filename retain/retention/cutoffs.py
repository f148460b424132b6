"""Which cutoff holds for a session, given the windows of its project and its rules."""

from datetime import datetime, timedelta

from retain.classify.policy import Policy
from retain.classify.sessions import Place, Session
from retain.retention import projects
from retain.retention.terms import Terms
from retain.system import units


class Cutoffs:
    def __init__(self, policy: Policy, terms: Terms) -> None:
        self._terms = terms
        self._rules = {name: units.parse_window(r.older_than) for name, r in policy.rules.items() if r.older_than}
        self._projects = by_project(policy)

    def cutoff(self, session: Session) -> datetime | None:
        """None means for ever. A session moves as one, so where its windows differ the longest holds."""
        if not self._rules and not self._projects:
            return self._terms.cutoff
        lead = self._rules.get(session.files[-1].rule)
        windows = [window for place in session.places if (window := closest(self._projects, place)) is not None]
        takes_default = lead is None and len(windows) < max(1, len(session.places))
        windows += [self._rules[file.rule] for file in session.files if file.rule in self._rules]
        if timedelta.max in windows:
            return None
        cutoffs = [(self._terms.as_of or units.now()) - window for window in windows]
        return min([*cutoffs, self._terms.cutoff] if takes_default or self._terms.bound else cutoffs)


def by_project(policy: Policy) -> dict[str, timedelta]:
    return {name: units.parse_window(project.older_than) for name, project in policy.projects.items()}


def closest(windows: dict[str, timedelta], place: Place) -> timedelta | None:
    """The window of the project that fits the place best, if any fits."""
    ranked = ((projects.closeness(name, place), window) for name, window in windows.items())
    closeness, window = max(ranked, default=(0, None))
    return window if closeness else None
