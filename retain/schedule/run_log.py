"""The record that each scheduled run leaves, and what the records say of the schedule's health."""

import errno
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path

import msgspec

from retain.base import formats, fs, own_folders, units
from retain.base.state import Instant
from retain.base.state_file import OnDamage, StateFile
from retain.schedule.job import Job

# The states of the schedule.
NOT_INSTALLED, NEVER_RAN, WORKING = "not-installed", "never-ran", "working"
OVERDUE, FAILING, NEEDS_APPROVAL = "overdue", "failing", "needs-approval"
# The outcomes of one run.
STARTED = "started"
MOVED = "moved"
NOTHING = "nothing"
PARTIAL = "partial"
SKIPPED = "skipped"
FAILED = "failed"
UNAPPROVED = "unapproved"
_WENT_WELL = (MOVED, NOTHING)
_KEPT = 400  # records: over a year of daily runs
_PATIENCE = timedelta(days=3)  # with a drive that is away, or a file that will not move


class LoggedRun(msgspec.Struct, frozen=True):
    at: Instant
    outcome: str
    detail: str
    pid: int = 0
    run: str | None = None
    files: int = 0
    freed_bytes: int = 0
    next_eligible: Instant | None = None
    widened: str | None = None  # the digest of a policy that selected more than the approved one
    typed: bool = False  # a person began it in a terminal, so it does not show that the job fires
    denied: bool = False  # the system kept it from the archive, or from an agent's folder


class _Log(msgspec.Struct):
    version: int
    runs: list[LoggedRun]


def _path() -> Path:
    return own_folders.data_dir() / "schedule-runs.json"


def _mark() -> Path:
    """An empty file needs no room. Its time is that of the last run that could not be recorded."""
    return _path().with_suffix(".disk-was-full")


def records() -> list[LoggedRun]:
    """Oldest first."""
    runs = _file().load().runs
    with suppress(FileNotFoundError):
        at = units.instant(_mark().stat().st_mtime)
        detail = f"It ran, but the disk had no room for its record in {_path().parent}. `retain apply` frees some."
        runs.append(LoggedRun(at, FAILED, detail))
    return runs


def _file() -> StateFile[_Log]:
    empty, advice = lambda: _Log(formats.VERSION, []), "The next run starts it anew."
    return StateFile(_path(), _Log, empty, lock="state", on_damage=OnDamage.SET_ASIDE, advice=advice)


def add(record: LoggedRun) -> None:
    """Replaces the record of the same run's start."""
    try:
        with _file().editing() as log:
            earlier = [other for other in log.runs if other.at != record.at]
            log.runs = [*earlier, record][-_KEPT:]
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _mark().touch(0o600)
        raise
    fs.discard(_mark())


def judge(job: Job, installed: datetime, log: list[LoggedRun], now: datetime) -> tuple[str, str]:
    """The state by the records alone, and its reason. A time in the future is no sign of life."""
    believable = [run for run in log if not units.is_future(run.at)]
    if units.is_future(installed):
        if not believable:
            return OVERDUE, (
                f"It was installed under a wrong clock ({units.when(installed)}), and no run is on record since. "
                "To try it now:\n  retain schedule run"
            )
        installed = believable[0].at
    state, reason = _judge(job, installed, believable, now)
    if log and units.is_future(log[-1].at):
        reason = f"A run is dated {units.when(log[-1].at)} by a wrong clock, and does not count. {reason}"
    return state, reason


def _judge(job: Job, installed: datetime, log: list[LoggedRun], now: datetime) -> tuple[str, str]:
    longest_gap = job.period + timedelta(days=1)

    def still_counts(run: LoggedRun) -> bool:
        """Installing again clears what went wrong before, but not a recent run that went well."""
        return run.at >= installed or (run.outcome in _WENT_WELL and installed - run.at < longest_gap)

    runs = list(filter(still_counts, log))
    last = runs[-1] if runs else None
    last_sign_of_life = max(last.at, installed) if last else installed
    if now - last_sign_of_life > longest_gap:
        since = (
            f"The last run was on {units.when(last.at)}" if last else f"It has not run since {units.when(installed)}"
        )
        another_time = "`retain schedule install --at HH:MM` sets another time."
        return OVERDUE, f"{since}, and it should run {job.timing}. Is the machine on then? {another_time}"
    if not last:
        return NEVER_RAN, f"Installed on {units.when(installed)}. To try it now:\n  retain schedule run"
    said = f"Last run {units.when(last.at)}: {last.detail}"
    if last.outcome == STARTED:
        import psutil  # slow to load, and the hook at session start comes here

        if psutil.pid_exists(last.pid):
            return WORKING, f"A run began on {units.when(last.at)}, and is still going."
        return FAILING, f"The run of {units.when(last.at)} was killed. The next one sets right what it left."
    troubled = list(takewhile(lambda run: run.outcome not in _WENT_WELL, reversed(runs)))
    never_worked = all(run.outcome == SKIPPED for run in runs)
    if last.outcome in (FAILED, UNAPPROVED) or never_worked:
        return FAILING, said
    if len(troubled) > 1 and now - troubled[-1].at >= _PATIENCE:
        return FAILING, f"No run has gone well since {units.when(troubled[-1].at)}. {said}"
    return WORKING, said
