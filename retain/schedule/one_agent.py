"""A scheduled run's work in one agent's folder."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from retain.archive import destination
from retain.archive.destination import Choice, Destination
from retain.base import formats, units
from retain.base.errors import RetainError
from retain.housekeeping import full_disk, sharing
from retain.housekeeping.apply import Applied, apply_proposal, settled
from retain.housekeeping.plan import CopyRule, Proposal, from_decisions
from retain.schedule import installed, run_log
from retain.schedule.run_log import LoggedRun
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.retention import standing_approval, terms
from retain.sessions.retention.decisions import decide, moving
from retain.sessions.retention.plan import Approval
from retain.sessions.retention.standing_approval import Scope, Standing
from retain.sessions.session import Session

REAPPROVE = "To see the difference and agree, run `retain schedule install`."


class Part(NamedTuple):
    scope: Scope
    record: LoggedRun
    proposal: Proposal
    applied: Applied | None


def run(
    approval: Standing, scope: Scope, record: LoggedRun, stop: threading.Event, advance: Callable[[int], object]
) -> Part:
    folder = installed.folder_of(scope)
    if changes := standing_approval.blocking_changes(scope, installed.scope_of(folder)):
        raise RetainError(f"Nothing was moved: {'; '.join(changes)}. {REAPPROVE}")
    allowed = replace(
        folder.config,
        allow_same_volume=folder.config.allow_same_volume and scope.allow_same_volume,
        allow_volatile=folder.config.allow_volatile and scope.allow_volatile,
        allow_write_back=folder.config.allow_write_back and scope.allow_write_back is True,
    )
    where = destination.choose(folder._replace(config=allowed), Choice(), ["init"])
    assert where  # the archive is the approved one
    proposal = settled(folder, where, lambda: _propose(folder, scope, where))
    is_first_agent = scope == installed.in_force(approval)[0]
    mirrored = sharing.keep_for_recovery(folder, where.archive, deep=is_first_agent)
    proposal.warnings.extend(mirrored.remarks)
    record = replace(record, next_eligible=proposal.next_eligible)
    if proposal.wants_more_than_approved:
        record = replace(record, widened=formats.digest(folder.policy))
        proposal.warnings.append(f"Today's policy selects more than was approved, and that part stays. {REAPPROVE}")
    if folder.config.copy_recent and not scope.copy_recent:
        proposal.warnings.append(f"The approval does not cover copies of recent sessions, so none is made. {REAPPROVE}")
    applied = None
    if not proposal.is_empty:
        cited = Approval(
            approval.by, approval.at, "standing", approval.question, proposal.plan.digest, formats.digest(approval)
        )
        applied = apply_proposal(proposal, cited, stop, advance)
    else:
        full_disk.refill_reserves(where, proposal.survey)
    record = _closed(record, proposal, applied)
    faults = mirrored.problems + _about_the_unreadable(folder, proposal)
    return Part(scope, with_faults(record, faults), proposal, applied)


def _about_the_unreadable(folder: AgentFolder, proposal: Proposal) -> list[str]:
    faults = []
    if proposal.survey.unreadable:
        faults.append(f"Cannot read {units.some(proposal.survey.unreadable, 2)}.")
    liveness = folder.agent.liveness(folder.root)
    if liveness.keeps_all:
        faults += liveness.problems
    return faults


def with_faults(record: LoggedRun, faults: list[str]) -> LoggedRun:
    if not faults:
        return record
    kind = run_log.FAILED if record.outcome == run_log.FAILED else run_log.PARTIAL
    return replace(record, outcome=kind, detail=" ".join(" ".join([record.detail, *faults]).split()))


def _closed(record: LoggedRun, proposal: Proposal, applied: Applied | None) -> LoggedRun:
    if not applied:
        return replace(record, outcome=run_log.NOTHING, detail=f"Nothing to move. {proposal.why_empty}")
    stopped = applied.state == "interrupted"
    faults = [f"{skip.path}: {skip.reason}" for skip in applied.skipped if skip.error]
    detail = "Nothing to move."
    if applied.manifest:
        detail = f"Moved {units.count(len(applied.moved), 'file')}, freed {units.size(applied.freed_bytes)}."
    if applied.copied.files:
        detail += f" Copied {units.count(applied.copied.files, 'file')} ({units.size(applied.copied.bytes)} new)."
    if faults:
        detail += f" Left in place: {units.some(faults, 1)}."
    if stopped:
        detail += " It was stopped."
    if not faults and not stopped:
        kind = run_log.MOVED if applied.manifest else run_log.NOTHING
    elif applied.stored_something:
        kind = run_log.PARTIAL
    else:
        kind = run_log.FAILED
    run = applied.manifest.run if applied.manifest else None
    return replace(
        record, outcome=kind, detail=detail, run=run, files=len(applied.moved), freed_bytes=applied.freed_bytes
    )


def _propose(folder: AgentFolder, scope: Scope, where: Destination) -> Proposal:
    found, holds = folder.survey(), folder.holds()
    today = terms.resolve(folder.policy, holds.now)
    decisions = decide(found.sessions, folder.policy, today, holds)
    approved = scope.policy
    copy_rule = CopyRule(recent=folder.config.copy_recent and bool(scope.copy_recent))
    wanted = _paths_of(moving(decisions))
    if approved != folder.policy:
        sessions = folder._replace(policy=approved).survey().sessions
        as_approved = decide(sessions, approved, terms.resolve(approved, holds.now), holds)
        decisions = standing_approval.restrict(decisions, as_approved)
        copy_rule = copy_rule._replace(unapproved=_paths_of(found.sessions) - _paths_of(sessions))
    proposal = from_decisions(folder, found, holds, today, decisions, where, copy_rule)
    return proposal._replace(wants_more_than_approved=wanted != _paths_of(moving(decisions)))


def _paths_of(sessions: list[Session]) -> frozenset[str]:
    return frozenset(file.path for session in sessions for file in session.files)
