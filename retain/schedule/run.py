"""`retain schedule run`: an apply under the standing approval, which always leaves a record."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from retain.archive import reserve
from retain.base import units
from retain.base.errors import FAILED, INTERRUPTED, PARTIAL, ArchiveAbsentError, LockedError, RetainError, cause
from retain.housekeeping.plan import Proposal
from retain.memory.snapshot import Snapshots, snapshot_everything
from retain.relocate.repair import repair_interrupted
from retain.replica import push
from retain.schedule import installed, one_agent, run_log
from retain.schedule.one_agent import REAPPROVE, Part
from retain.schedule.run_log import LoggedRun
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.retention.standing_approval import Scope, Standing


class Outcome(NamedTuple):
    record: LoggedRun
    parts: list[Part]  # one for each agent whose folder was looked at
    has_failed_for_one: bool

    @property
    def exit_code(self) -> int:
        done = [part.applied for part in self.parts if part.applied]
        codes = {applied.exit_code for applied in done} | ({FAILED} if self.has_failed_for_one else set())
        if INTERRUPTED in codes:
            return INTERRUPTED
        if FAILED in codes and not any(applied.stored_something for applied in done):
            return FAILED
        return PARTIAL if codes - {0} else 0


def run(stop: threading.Event, advance: Callable[[int], object], *, by_scheduler: bool, typed: bool) -> Outcome:
    if not by_scheduler and not os.path.lexists(installed.path()):
        raise RetainError("No schedule is approved, so nothing was moved. `retain schedule install` sets one up.")
    with reserve.lent_if_short(reserve.in_data_folder(), reserve.FOR_RECORDS):
        return _logged_run(LoggedRun(units.now(), run_log.STARTED, "", os.getpid(), typed=typed), stop, advance)


def _logged_run(record: LoggedRun, stop: threading.Event, advance: Callable[[int], object]) -> Outcome:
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
    scopes = installed.in_force(approval)
    if not scopes:
        raise RetainError("Nothing was moved: each approved agent is ignored. To end the runs: retain schedule remove")
    # This comes first, since it must also be done when the drive is away or the configuration is damaged.
    recorded = [_record_knowledge(scope) for scope in scopes]
    parts: list[Part] = []
    errors: list[tuple[Scope, RetainError | OSError]] = []
    for scope in scopes:
        if parts and stop.is_set():  # the record needs one part, even of a run that was stopped at once
            break
        try:
            parts.append(one_agent.run(approval, scope, record, stop, advance))
        except (RetainError, OSError) as error:
            errors.append((scope, error))
    if not parts:
        raise errors[0][1]
    first = parts[0]
    not_pushed = _push(first.proposal.folder, first.scope, first.proposal) if not stop.is_set() else []
    first.proposal.warnings.extend([*(line for each in recorded for line in each.remarks), *not_pushed])
    faults = [*(problem for each in recorded for problem in each.problems), *not_pushed]
    faults += [installed.about(scope, scopes, cause(error)) for scope, error in errors]
    record = one_agent.with_faults(_joined(parts, scopes), faults)
    if errors:
        record = replace(record, outcome=run_log.FAILED)
    return Outcome(record, parts, has_failed_for_one=bool(errors))


def _record_knowledge(scope: Scope) -> Snapshots:
    agent = scope.policy.client
    if not (agent.has_managed_stores or agent.instruction_names) or not os.path.isdir(scope.claude_dir):
        return Snapshots([], [], [])
    notices = repair_interrupted()
    done = snapshot_everything(Path(scope.claude_dir), "scheduled run", deep=True, agent=agent)
    return done._replace(remarks=list(dict.fromkeys(notices + done.remarks)))


def _joined(parts: list[Part], scopes: list[Scope]) -> LoggedRun:
    """One record for all agents. It has the gravest outcome, and the first run."""
    records = [part.record for part in parts]
    gravity = (run_log.NOTHING, run_log.MOVED, run_log.PARTIAL, run_log.FAILED)
    return replace(
        records[0],
        outcome=max((record.outcome for record in records), key=gravity.index),
        detail=" ".join(installed.about(part.scope, scopes, part.record.detail) for part in parts),
        run=next((record.run for record in records if record.run), None),
        files=sum(record.files for record in records),
        freed_bytes=sum(record.freed_bytes for record in records),
        next_eligible=min((record.next_eligible for record in records if record.next_eligible), default=None),
        widened=next((record.widened for record in records if record.widened), None),
    )


def _push(folder: AgentFolder, scope: Scope, proposal: Proposal) -> list[str]:
    """It comes last, so that no move waits for it. Returns what went wrong."""
    replica = folder.config.replica
    if not replica:
        return []
    if replica != scope.replica:
        proposal.warnings.append(f"The approval does not name the replica {replica}, so nothing is sent. {REAPPROVE}")
        return []
    allowed = replace(
        folder.config, allow_unencrypted=folder.config.allow_unencrypted and scope.allow_unencrypted is True
    )
    pushed = push.attempt(folder._replace(config=allowed))
    proposal.warnings.extend(pushed.remarks)
    return list(pushed.problems)
