"""A standing approval: what unattended runs may do."""

import os
from collections.abc import Container, Iterator
from datetime import timedelta
from pathlib import Path

import msgspec

from retain.base import units
from retain.base.state import Instant
from retain.sessions.policy import BYPRODUCT, Policy
from retain.sessions.retention.decisions import COPIED, Decision, Reason, keep_needed, moving
from retain.sessions.retention.terms import ProjectWindows
from retain.sessions.session import Place


class Scope(msgspec.Struct, frozen=True):
    claude_dir: str
    archive: str
    compress: bool
    allow_same_volume: bool
    allow_volatile: bool
    chosen_policy: str | None
    policy: Policy
    allow_write_back: bool | msgspec.UnsetType = msgspec.UNSET
    copy_recent: bool | msgspec.UnsetType = msgspec.UNSET
    replica: str | msgspec.UnsetType = msgspec.UNSET
    allow_unencrypted: bool | msgspec.UnsetType = msgspec.UNSET


class StandingApproval(msgspec.Struct, frozen=True):
    by: str
    at: Instant
    how: str
    question: str
    scope: Scope
    others: list[Scope] | msgspec.UnsetType = msgspec.UNSET  # one for each further agent

    @property
    def scopes(self) -> list[Scope]:
        return [self.scope, *(self.others or [])]

    def scope_for(self, root: Path) -> Scope | None:
        return next((scope for scope in self.scopes if scope.claude_dir == str(root)), None)


def blocking_changes(approved: Scope, today: Scope) -> list[str]:
    """The changes under which a run moves nothing until it is approved again.

    The agent is among them because it decides the floor, and which sessions are open.
    """
    facts = [
        ("agent's folder", approved.claude_dir, today.claude_dir),
        ("archive", approved.archive, today.archive),
        ("setting `compress`", approved.compress, today.compress),
        ("agent", approved.policy.client.name, today.policy.client.name),
    ]
    return [f"the {name} is now {now or 'off'}, and was {was or 'off'}" for name, was, now in facts if now != was]


def new_risks(approved: Scope, today: Scope) -> Iterator[str]:
    """What the configuration accepts of the archive, and the approval does not. A run does not go along."""
    if today.allow_write_back is True and approved.allow_write_back is not True:
        yield "the archive may now be behind a write-back cache"
    if today.replica and today.replica != approved.replica:
        yield f"the archive is now sent to the replica {today.replica}"
    elif today.allow_unencrypted is True and approved.allow_unencrypted is not True:
        yield "the replica may now be unencrypted"


def widenings(approved: Policy, today: Policy, unmentioned: Container[str] = ()) -> Iterator[str]:
    """Each way in which today's policy could select more. A run then moves only what both policies select.

    New patterns that are among the `unmentioned` are passed over.
    """
    yield from _if_shorter("the window", approved.window, today.window)
    for name in sorted({*approved.projects, *today.projects}):
        was, now = _project_window(approved, name), _project_window(today, name)
        yield from _if_shorter(f"the window of the project {name}", was, now)
    yield from _wider_byproduct_rules(approved, today, unmentioned)
    yield from _dropped_protections(approved, today)
    if approved.keep_desktop_sessions and not today.keep_desktop_sessions:
        yield "sessions of the desktop app are no longer kept"
    if _how_many_stay(today) < _how_many_stay(approved):
        yield "fewer of each project's newest sessions are kept"
    for key in ("projects_folder", "session_id", "message_types"):
        if getattr(approved, key) != getattr(today, key):
            yield f"the policy's `{key}` has changed"


def _how_many_stay(policy: Policy) -> float:
    """The default lies between none and one, since it keeps one only in a project that still exists."""
    return 0.5 if policy.newest_to_keep is None else policy.newest_to_keep


def _wider_byproduct_rules(approved: Policy, today: Policy, unmentioned: Container[str]) -> Iterator[str]:
    named = {pattern for rule in approved.rules.values() if rule.verdict == BYPRODUCT for pattern in rule.patterns}
    for name, rule in today.rules.items():
        if rule.verdict != BYPRODUCT:
            continue
        added = [pattern for pattern in rule.patterns if pattern not in named and pattern not in unmentioned]
        if added:
            yield f"the rule {name} now also names {', '.join(added)}"
        old = approved.rules.get(name)
        if old and (old.older_than or rule.older_than):
            was = units.parse_window(old.older_than or approved.older_than)
            now = units.parse_window(rule.older_than or today.older_than)
            yield from _if_shorter(f"the window of the rule {name}", was, now)
        if old and old.role != rule.role:
            yield f"the rule {name} has another role"


def _dropped_protections(approved: Policy, today: Policy) -> Iterator[str]:
    kept = {pattern for rule in today.rules.values() if rule.verdict != BYPRODUCT for pattern in rule.patterns}
    for name, rule in approved.rules.items():
        dropped = [pattern for pattern in rule.patterns if pattern not in kept]
        if dropped and rule.verdict != BYPRODUCT:
            yield f"the rule {name} no longer protects {', '.join(dropped)}"


def _if_shorter(what: str, was: timedelta, now: timedelta) -> Iterator[str]:
    if now < was:
        yield f"{what} is now {units.age(now)}, and was {units.age(was)}"


def _project_window(policy: Policy, name: str) -> timedelta:
    window = ProjectWindows(policy).closest(Place(name, os.path.expanduser(name)))
    return policy.window if window is None else window


def restrict(today: list[Decision], approved: list[Decision]) -> list[Decision]:
    """Today's decisions, less every file that the approved policy would leave alone."""
    may_copy = {file.path for decision in approved for file in decision.session.files}
    may_move = {file.path for session in moving(approved) for file in session.files}

    kept_for = {decision.session.key: decision.reason for decision in approved if decision.reason in COPIED}

    def one(decision: Decision) -> Decision:
        if decision.reason not in (Reason.MOVE, *COPIED):
            return decision
        if decision.reason is Reason.MOVE and decision.session.key in kept_for:  # so that it still gets its copy
            decision = decision._replace(reason=kept_for[decision.session.key])
        allowed = may_move if decision.reason is Reason.MOVE else may_copy
        if not decision.session.can_narrow_to(allowed):
            return decision._replace(reason=Reason.NOT_APPROVED)
        return decision._replace(session=decision.session.only(allowed))

    return keep_needed([one(decision) for decision in today])
