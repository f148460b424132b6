"""The verdict for one path."""

from typing import NamedTuple

from retain.sessions import floor
from retain.sessions.patterns import Matcher
from retain.sessions.policy import BYPRODUCT, KNOWLEDGE, UNKNOWN, Policy

NO_RULE = "no-rule"
USER_COPIES = "user-copies"  # the rule of each built-in policy for backups and sync conflicts


class Verdict(NamedTuple):
    verdict: str
    rule: str
    session: str | None = None


class Classifier:
    def __init__(self, policy: Policy, places: floor.Places | None = None) -> None:
        self.places = places
        self._floor = floor.Floor(policy.client)
        # In order of precedence: a rule that keeps a file beats one that moves it.
        self._matchers = [(verdict, _matcher(policy, verdict)) for verdict in (KNOWLEDGE, UNKNOWN, BYPRODUCT)]

    def protects(self, path: str) -> str | None:
        return self._floor.rule(path) or (self.places.rule(path) if self.places else None)

    def classify(self, path: str) -> Verdict:
        if rule := self.protects(path):
            return Verdict(KNOWLEDGE, rule)
        for verdict, matcher in self._matchers:
            if found := matcher.find(path):
                return Verdict(verdict, *found)
        return Verdict(UNKNOWN, NO_RULE)


def _matcher(policy: Policy, verdict: str) -> Matcher:
    rules = [(name, rule.patterns) for name, rule in policy.rules.items() if rule.verdict == verdict]
    return Matcher(rules, policy.session_id, exact=verdict == BYPRODUCT)
