"""A launchd agent."""

import os
import plistlib
import sys
from pathlib import Path

from retain.errors import RetainError
from retain.schedule.job import NAME, WEEKLY, Job, Probe, call
from retain.system import fs

LABEL = f"local.{NAME}"


def _file() -> Path:
    return Path.home() / f"Library/LaunchAgents/{LABEL}.plist"


def _domain() -> str:
    if sys.platform == "win32":
        raise RetainError("Windows has no launchd. Choose another scheduler with --backend.")
    return f"gui/{os.getuid()}"


def render(job: Job) -> dict[str, str]:
    day = {"Weekday": 1} if job.every_hours == WEEKLY else {}
    agent = {
        "Label": LABEL,
        "ProgramArguments": list(job.command),
        # Unlike StartInterval, this runs on waking what was missed in sleep.
        "StartCalendarInterval": [{**day, "Hour": hour, "Minute": job.minute} for hour in job.hours],
        "ProcessType": "Background",
        "LowPriorityIO": True,
        "Nice": 10,
    }
    return {_file().name: plistlib.dumps(agent).decode()}


def install(job: Job) -> None:
    call("launchctl", "bootout", f"{_domain()}/{LABEL}", check=False)
    _file().parent.mkdir(parents=True, exist_ok=True)
    fs.write_atomic(_file(), os.fsencode(render(job)[_file().name]))
    call("launchctl", "enable", f"{_domain()}/{LABEL}")
    call("launchctl", "bootstrap", _domain(), str(_file()))


def remove() -> None:
    call("launchctl", "bootout", f"{_domain()}/{LABEL}", check=False)
    _file().unlink(missing_ok=True)


def probe(job: Job) -> Probe:
    if not _file().exists():
        return Probe(False)
    loaded = call("launchctl", "print", f"{_domain()}/{LABEL}", check=False).returncode == 0
    return Probe(True, None if loaded else "launchd has not loaded the agent; it may be off under Login Items")
