"""A standing approval: what unattended runs may do."""

import os
from collections.abc import Iterator
from datetime import timedelta

import msgspec

from retain.classify.policy import BYPRODUCT, Policy
from retain.classify.sessions import Place
from retain.retention import cutoffs
from retain.retention.decisions import COPIED, Decision, Reason
from retain.state import Instant
from retain.system import units


class Scope(msgspec.Struct, frozen=True):
    claude_dir: str
    archive: str
    compress: bool
    allow_same_volume: bool
    allow_volatile: bool
    chosen_policy: str | None
    policy: Policy


class Standing(msgspec.Struct, frozen=True):
    by: str
    at: Instant
    how: str
    question: str
    scope: Scope


def archive_changes(approved: Scope, today: Scope) -> list[str]:
    facts = {"Claude folder": "claude_dir", "archive": "archive", "setting `compress`": "compress"}
    return [
        f"the {name} is now {getattr(today, field) or 'off'}, and was {getattr(approved, field) or 'off'}"
        for name, field in facts.items()
        if getattr(today, field) != getattr(approved, field)
    ]


def widenings(approved: Policy, today: Policy) -> Iterator[str]:
    """Each way in which today's policy could select more."""

    def shorter(what: str, was: timedelta, now: timedelta) -> list[str]:
        return [f"{what} is now {units.age(now)}, and was {units.age(was)}"] if now < was else []

    yield from shorter("the window", approved.window, today.window)
    for name in sorted({*approved.projects, *today.projects}):
        yield from shorter(f"the window of the project {name}", _of_project(approved, name), _of_project(today, name))
    named = {pattern for rule in approved.rules.values() if rule.verdict == BYPRODUCT for pattern in rule.patterns}
    for name, rule in today.rules.items():
        if rule.verdict == BYPRODUCT and (added := [pattern for pattern in rule.patterns if pattern not in named]):
            yield f"the rule {name} now also names {', '.join(added)}"
        if rule.verdict == BYPRODUCT and (old := approved.rules.get(name)):
            if old.older_than or rule.older_than:
                was = units.parse_window(old.older_than or approved.older_than)
                now = units.parse_window(rule.older_than or today.older_than)
                yield from shorter(f"the window of the rule {name}", was, now)
            if old.role != rule.role:
                yield f"the rule {name} has another role"
    kept = {pattern for rule in today.rules.values() if rule.verdict != BYPRODUCT for pattern in rule.patterns}
    for name, rule in approved.rules.items():
        if rule.verdict != BYPRODUCT and (dropped := [pattern for pattern in rule.patterns if pattern not in kept]):
            yield f"the rule {name} no longer protects {', '.join(dropped)}"
    if approved.keep_desktop_sessions and not today.keep_desktop_sessions:
        yield "sessions of the desktop app are no longer kept"
    for key in ("projects_folder", "session_id", "message_types"):
        if getattr(approved, key) != getattr(today, key):
            yield f"the policy's `{key}` has changed"


def _of_project(policy: Policy, name: str) -> timedelta:
    window = cutoffs.closest(cutoffs.by_project(policy), Place(name, os.path.expanduser(name)))
    return policy.window if window is None else window


def restrict(today: list[Decision], approved: list[Decision]) -> list[Decision]:
    """Today's decisions, less every file that the approved policy would leave alone."""
    known = {file.path for decision in approved for file in decision.session.files}
    moving = {file.path for decision in approved if decision.reason is Reason.MOVE for file in decision.session.files}

    def one(decision: Decision) -> Decision:
        if decision.reason not in (Reason.MOVE, *COPIED):
            return decision
        session, allowed = decision.session, moving if decision.reason is Reason.MOVE else known
        if session.files[-1].path not in allowed:
            return decision._replace(reason=Reason.NOT_APPROVED)
        return decision._replace(session=session._replace(files=[f for f in session.files if f.path in allowed]))

    return [one(decision) for decision in today]
