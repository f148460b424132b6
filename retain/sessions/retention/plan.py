"""A plan, the consent to it, and the rule that it can only narrow."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from retain.base import formats
from retain.base.state import Instant
from retain.sessions.retention import copying
from retain.sessions.retention.copying import ToCopy
from retain.sessions.retention.decisions import WHY, Decision, Reason
from retain.sessions.retention.terms import Terms
from retain.sessions.scan import Byproduct
from retain.sessions.session import Session


class Planned(msgspec.Struct, frozen=True, gc=False):
    path: str
    size: int
    mtime_ns: int
    rule: str
    session: str | None


class Plan(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int
    digest: str = ""
    claude_dir: str
    policy: str | None  # as given with --policy
    archive: str | None
    compress: bool
    allow_same_volume: bool
    allow_volatile: bool
    allow_write_back: bool | msgspec.UnsetType = msgspec.UNSET
    terms: Terms
    files: list[Planned]
    copies: list[Planned]
    copy_recent: bool | msgspec.UnsetType = msgspec.UNSET  # left out unless it is on

    def sealed(self) -> "Plan":
        return replace(self, digest=formats.digest(replace(self, digest="")))


class Approval(msgspec.Struct, frozen=True):
    by: str
    at: Instant
    how: str  # "terminal", "--yes" or "standing"
    question: str
    plan_digest: str
    standing: str | None = None  # the digest of the standing approval


class Skip(msgspec.Struct, frozen=True):
    session: str | None
    path: str
    reason: str
    error: bool = False


class Work(NamedTuple):
    moves: list[Session]
    copies: list[ToCopy]
    skipped: list[Skip]


def planned_files(sessions: list[Session] | list[ToCopy]) -> list[Planned]:
    return [Planned(f.path, f.size, f.mtime_ns, f.rule, f.session) for session in sessions for f in session.files]


class _Found(NamedTuple):
    """A byproduct of today's scan, with the decision on its session."""

    file: Byproduct
    decision: Decision


def narrow(plan: Plan, today: list[Decision], to_copy: list[ToCopy]) -> Work:
    """What both the plan and today's scan select. A session that has changed since does not move, but is copied."""
    found = {file.path: _Found(file, decision) for decision in today for file in decision.session.files}
    moves, skipped = _still_moving(plan.files, found)
    # With --copy-recent, what was to move and now stays is copied instead.
    planned = [*plan.copies, *(plan.files if plan.copy_recent else [])]
    return Work(moves, copying.only(to_copy, {item.path for item in planned}), skipped)


def _still_moving(planned: list[Planned], found: dict[str, _Found]) -> tuple[list[Session], list[Skip]]:
    groups: dict[str, list[Planned]] = defaultdict(list)
    for item in planned:
        groups[item.session or item.path].append(item)
    selected, skipped = [], []
    for items in groups.values():
        skip = _first_fault(items, found)
        if skip:
            skipped.append(skip)
            continue
        paths = {item.path for item in items}
        # What the plan has under one id may be several sessions under today's policy.
        sessions = [found[item.path].decision.session for item in items]
        for lead, session in {session.lead.path: session for session in sessions}.items():
            if session.can_narrow_to(paths):
                selected.append(session.only(paths))
            else:
                skipped.append(Skip(session.id, lead, "appeared since the plan"))
    return selected, skipped


def _first_fault(items: list[Planned], found: dict[str, _Found]) -> Skip | None:
    for item in items:
        if item.path not in found:
            return Skip(item.session, item.path, "gone since the plan, or no longer a byproduct")
        file, decision = found[item.path]
        if (file.size, file.mtime_ns) != (item.size, item.mtime_ns):
            return Skip(item.session, item.path, "changed since the plan")
        if decision.reason is not Reason.MOVE:
            return Skip(item.session, item.path, f"now {WHY[decision.reason]}")
    return None
