"""Whether scheduled runs happen."""

import re

from retain.base import shell, units
from retain.base.errors import RetainError
from retain.protect.check import SCHEDULE, Check, init_command
from retain.protect.facts import Facts
from retain.schedule import install, installed, run_log

_INSTALL = "retain schedule install"
_RUN = "retain schedule run"
# How the schedule's own report ends where a command is the next step: " To agree:\n  retain schedule install".
_NEXT_STEP = re.compile(r" To [^.:]*:\n  (retain .*)\Z")


def judge(facts: Facts) -> Check:
    health = facts.health
    if facts.rival:
        return _to_install(facts, f"The one schedule is for {facts.rival}. Installing it here ends the runs there.")
    if health.schedule and not facts.schedule:
        return _to_install(facts, f"The schedule's approval does not name {facts.folder.agent.title}.")
    step = _NEXT_STEP.search(health.detail)
    why = health.detail[: step.start()] if step else health.detail
    if health.state == run_log.WORKING:
        return _about_the_last_run(facts, why)
    if health.state == run_log.NEVER_RAN:
        return Check(SCHEDULE, None, f"{why} It has not run yet.", _RUN if facts.where else None)
    if not health.schedule or (step and step[1] == _INSTALL):
        return _to_install(facts, why)
    if facts.where and _another_run_would_do(facts):
        return Check(SCHEDULE, False, why, _RUN)
    return Check(SCHEDULE, False, f"{why} Once that is put right, run `{_RUN}`.")


def _about_the_last_run(facts: Facts, why: str) -> Check:
    health = facts.health
    last = health.records[-1]
    if health.doubt and last.typed:
        return Check(SCHEDULE, None, f"The last run was begun by hand, and {health.doubt}.")
    if last.outcome == run_log.SKIPPED and facts.where:
        return Check(SCHEDULE, True, f"The run of {units.when(last.at)} was skipped. The next one catches up.")
    return Check(SCHEDULE, True, why)


def _to_install(facts: Facts, why: str) -> Check:
    folder = facts.folder
    if not folder.config.archive:
        return Check(SCHEDULE, False, why, init_command(folder))
    if not facts.where:
        return Check(SCHEDULE, False, f"{why} Installing it needs the archive.")
    try:
        install.require_scheduler(installed.job_for(None, None, None))
    except RetainError as error:
        return Check(SCHEDULE, False, f"{why} {error}")
    return Check(SCHEDULE, False, why, shell.command(*_INSTALL.split(), *folder.flags))


def _another_run_would_do(facts: Facts) -> bool:
    """A run that was missed, killed or without its drive needs only another. One that failed has a cause."""
    if facts.health.state == run_log.OVERDUE:
        return True
    records = facts.health.records
    return bool(records) and records[-1].outcome in (run_log.SKIPPED, run_log.STARTED)
