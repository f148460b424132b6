"""A plan, the consent to it, and the rule that it can only narrow."""

from collections import defaultdict
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from retain.classify.sessions import Session
from retain.retention.decisions import COPIED, WHY, Decision, Reason
from retain.retention.terms import Terms
from retain.state import Instant
from retain.system import formats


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
    terms: Terms
    files: list[Planned]
    copies: list[Planned]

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
    copies: list[Session]
    skipped: list[Skip]


def listing(sessions: list[Session]) -> list[Planned]:
    return [Planned(f.path, f.size, f.mtime_ns, f.rule, f.session) for session in sessions for f in session.files]


def narrow(plan: Plan, today: list[Decision]) -> Work:
    """What both the plan and today's scan select, with no session that has changed in between."""
    found = {file.path: (decision, file) for decision in today for file in decision.session.files}
    work = Work([], [], [])
    for listed, reasons, chosen in ((plan.files, (Reason.MOVE,), work.moves), (plan.copies, COPIED, work.copies)):
        groups: dict[str, list[Planned]] = defaultdict(list)
        for item in listed:
            groups[item.session or item.path].append(item)
        for items in groups.values():
            sessions: dict[str, Session] = {}
            for item in items:
                decision, file = found.get(item.path, (None, None))
                if not decision or not file:
                    fault = "gone since the plan, or no longer a byproduct"
                elif (file.size, file.mtime_ns) != (item.size, item.mtime_ns):
                    fault = "changed since the plan"
                elif decision.reason not in reasons:
                    fault = f"now {WHY[decision.reason]}"
                else:
                    sessions[decision.session.files[-1].path] = decision.session
                    continue
                work.skipped.append(Skip(item.session, item.path, fault))
                break
            else:
                paths = {item.path for item in items}
                for lead, session in sessions.items():
                    if lead in paths:
                        chosen.append(session._replace(files=[file for file in session.files if file.path in paths]))
                    else:
                        work.skipped.append(Skip(session.id, lead, "appeared since the plan"))
    return work
