"""`retain schedule run`: an apply under the standing approval, which always leaves a record."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from retain.classify.sessions import Session
from retain.errors import ArchiveAbsentError, LockedError, RetainError, cause
from retain.retention import standing_approval, terms
from retain.retention.decisions import Reason, decide
from retain.retention.plan import Approval
from retain.retention.standing_approval import Scope, Standing
from retain.schedule import run_log
from retain.schedule.run_log import LoggedRun
from retain.system import formats, units
from retain.workflows.apply import Applied, apply_proposal, settled
from retain.workflows.archive import push
from retain.workflows.memory.snapshot import Snapshots, snapshot_everything
from retain.workflows.plan import CopyRule, Proposal, from_decisions
from retain.workflows.schedule import installed
from retain.workflows.steps import destination, sharing
from retain.workflows.steps.agent_folder import AgentFolder, open_folder
from retain.workflows.steps.destination import Choice, Destination

_REAPPROVE = "To see the difference and agree, run `retain schedule install`."


class Outcome(NamedTuple):
    record: LoggedRun
    proposal: Proposal
    applied: Applied | None


def run(stop: threading.Event, advance: Callable[[int], object], *, by_scheduler: bool, typed: bool) -> Outcome:
    record = LoggedRun(units.now(), run_log.STARTED, "", os.getpid(), typed=typed)
    if not by_scheduler and not os.path.lexists(installed.path()):
        raise RetainError("No schedule is approved, so nothing was moved. `retain schedule install` sets one up.")
    _note(record)
    try:
        schedule = installed.load()
        if not schedule:
            record = replace(record, outcome=run_log.UNAPPROVED)
            raise RetainError("The scheduler still fires, but its approval is gone. Install it again, or remove it.")
        outcome = _run(schedule.approval, record, stop, advance)
    except Exception as error:
        if record.outcome == run_log.UNAPPROVED:
            kind = run_log.UNAPPROVED
        elif isinstance(error, ArchiveAbsentError | LockedError):
            kind = run_log.SKIPPED
        else:
            kind = run_log.FAILED
        _note(replace(record, outcome=kind, detail=" ".join(cause(error).split("\n")) or type(error).__name__))
        raise
    _note(outcome.record)
    return outcome


def _note(record: LoggedRun) -> None:
    with suppress(OSError, LockedError):  # a full disk must not stop the run that would free it
        run_log.add(record)


def _run(approval: Standing, record: LoggedRun, stop: threading.Event, advance: Callable[[int], object]) -> Outcome:
    scope = approval.scope
    # This comes first, since it must also be done when the drive is away or the configuration is damaged.
    recorded = Snapshots([], [], [])
    if scope.policy.client.has_managed_stores and os.path.isdir(scope.claude_dir):
        recorded = snapshot_everything(Path(scope.claude_dir), "scheduled run", deep=True)
    folder = open_folder(Path(scope.claude_dir), scope.chosen_policy)
    if changes := standing_approval.blocking_changes(scope, installed.scope_of(folder)):
        raise RetainError(f"Nothing was moved: {'; '.join(changes)}. {_REAPPROVE}")
    allowed = replace(
        folder.config,
        allow_same_volume=folder.config.allow_same_volume and scope.allow_same_volume,
        allow_volatile=folder.config.allow_volatile and scope.allow_volatile,
        allow_write_back=folder.config.allow_write_back and scope.allow_write_back is True,
    )
    where = destination.choose(folder._replace(config=allowed), Choice(), ["init"])
    assert where  # the archive is the approved one
    proposal = settled(folder, where, lambda: _propose(folder, approval, where))
    mirrored = sharing.keep_for_recovery(folder, where.archive, deep=True)
    proposal.warnings.extend(recorded.remarks + mirrored.remarks)
    record = replace(record, next_eligible=proposal.next_eligible)
    if any(decision.reason is Reason.NOT_APPROVED for decision in proposal.decisions):
        record = replace(record, widened=formats.digest(folder.policy))
        proposal.warnings.append(f"Today's policy selects more than was approved, and that part stays. {_REAPPROVE}")
    if folder.config.copy_recent and not scope.copy_recent:
        proposal.warnings.append(
            f"The approval does not cover copies of recent sessions, so none is made. {_REAPPROVE}"
        )
    applied = None
    if not proposal.is_empty:
        cited = Approval(
            approval.by, approval.at, "standing", approval.question, proposal.plan.digest, formats.digest(approval)
        )
        applied = apply_proposal(proposal, cited, stop, advance)
    record = _closed(record, proposal, applied)
    not_pushed = _push(folder, scope, proposal) if not stop.is_set() else []
    proposal.warnings.extend(not_pushed)
    faults = [" ".join(problem.split()) for problem in recorded.problems + mirrored.problems + not_pushed]
    if proposal.survey.unreadable:
        faults.append(f"Cannot read {units.some(proposal.survey.unreadable, 2)}.")
    if faults:
        kind = run_log.FAILED if record.outcome == run_log.FAILED else run_log.PARTIAL
        record = replace(record, outcome=kind, detail=" ".join([record.detail, *faults]))
    return Outcome(record, proposal, applied)


def _push(folder: AgentFolder, scope: Scope, proposal: Proposal) -> list[str]:
    """It comes last, so that no move waits for it. Returns what went wrong."""
    replica = folder.config.replica
    if replica and replica != scope.replica:
        proposal.warnings.append(f"The approval does not name the replica {replica}, so nothing is sent. {_REAPPROVE}")
    if not replica or replica != scope.replica:
        return []
    allowed = replace(
        folder.config, allow_unencrypted=folder.config.allow_unencrypted and scope.allow_unencrypted is True
    )
    pushed = push.attempt(folder._replace(config=allowed))
    proposal.warnings.extend(pushed.remarks)
    return list(pushed.problems)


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


def _propose(folder: AgentFolder, approval: Standing, where: Destination) -> Proposal:
    found, holds = folder.survey(), folder.holds()
    today = terms.resolve(folder.policy, holds.now)
    decisions = decide(found.sessions, folder.policy, today, holds)
    approved = approval.scope.policy
    copy_rule = CopyRule(recent=folder.config.copy_recent and bool(approval.scope.copy_recent))
    if approved != folder.policy:
        sessions = folder._replace(policy=approved).survey().sessions
        as_approved = decide(sessions, approved, terms.resolve(approved, holds.now), holds)
        decisions = standing_approval.restrict(decisions, as_approved)
        copy_rule = copy_rule._replace(unapproved=_paths_of(found.sessions) - _paths_of(sessions))
    return from_decisions(folder, found, holds, today, decisions, where, copy_rule)


def _paths_of(sessions: list[Session]) -> frozenset[str]:
    return frozenset(file.path for session in sessions for file in session.files)
