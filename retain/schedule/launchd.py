"""A launchd agent."""

import os
import plistlib
import sys
import time
from pathlib import Path

from retain.base.errors import RetainError
from retain.schedule.job import NAME, WEEKLY, Job, Probe, call, failure, on_trial

LABEL = f"local.{NAME}"
# Exit codes of launchctl.
_STILL_LOADED = 5  # "Input/output error"
_NO_SUCH_DOMAIN = (112, 125)  # "Could not find domain", and "Domain does not support specified action"
_PAUSES = (0, 0.25, 0.5, 1, 2, 4, 8, 8)  # seconds before each try; launchd gives a running job 20 to end
_NO_DESKTOP = "you are not logged in to this Mac's desktop"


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


def _has_no_domain() -> bool:
    return call("launchctl", "print", _domain(), check=False).returncode in _NO_SUCH_DOMAIN


def install(job: Job) -> None:
    if _has_no_domain():
        raise RetainError(
            f"launchd cannot take the job: {_NO_DESKTOP} ({_domain()} is missing), as on a Mac that is reached only "
            "over ssh. Nothing was changed.\nLog in at its screen and try again, or add --backend cron."
        )

    def take_back() -> None:
        if _file().exists():
            call("launchctl", "bootstrap", _domain(), str(_file()))

    with on_trial({_file(): render(job)[_file().name]}, take_back):
        call("launchctl", "bootout", f"{_domain()}/{LABEL}", check=False)
        call("launchctl", "enable", f"{_domain()}/{LABEL}")
        _bootstrap()


def _bootstrap() -> None:
    """`bootout` returns before the earlier job is gone, and until then `bootstrap` fails."""
    for pause in _PAUSES:
        time.sleep(pause)
        done = call("launchctl", "bootstrap", _domain(), str(_file()), check=False)
        if done.returncode != _STILL_LOADED:
            break
    if done.returncode:
        raise failure(done)


def remove() -> None:
    call("launchctl", "bootout", f"{_domain()}/{LABEL}", check=False)
    _file().unlink(missing_ok=True)


def probe(job: Job) -> Probe:
    if not _file().exists():
        return Probe(False)
    if call("launchctl", "print", f"{_domain()}/{LABEL}", check=False).returncode == 0:
        return Probe(True)
    if _has_no_domain():
        return Probe(True, _NO_DESKTOP)
    return Probe(True, "launchd has not loaded the agent; it may be off under Login Items")
