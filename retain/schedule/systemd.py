"""A systemd user timer."""

import os
from pathlib import Path

from retain.errors import RetainError
from retain.schedule.job import DESCRIPTION, NAME, WEEKLY, Job, Probe, call
from retain.system import fs

TIMER, SERVICE = f"{NAME}.timer", f"{NAME}.service"


def _folder() -> Path:
    return fs.absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "systemd/user"


def _quote(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("$", "$$")):
        word = word.replace(special, escaped)
    return f'"{word}"'


def available() -> bool:
    try:
        return call("systemctl", "--user", "show-environment", check=False).returncode == 0
    except RetainError:
        return False


def render(job: Job) -> dict[str, str]:
    # systemd refuses a program whose own path holds a quote or a backslash, but takes it as an argument.
    command = " ".join(map(_quote, ["/bin/sh", "-c", 'exec "$@"', "retain", *job.command]))
    hours = ",".join(f"{hour:02}" for hour in job.hours)
    weekday = "Mon " if job.every_hours == WEEKLY else ""
    return {
        SERVICE: f"[Unit]\nDescription={DESCRIPTION}\n\n[Service]\nType=oneshot\nExecStart={command}\n"
        "Nice=10\nIOSchedulingClass=best-effort\nIOSchedulingPriority=7\nSuccessExitStatus=3 10 11\n",
        TIMER: f"[Unit]\nDescription={DESCRIPTION}\n\n[Timer]\n"
        f"OnCalendar={weekday}*-*-* {hours}:{job.minute:02}:00\n"
        "Persistent=true\n\n[Install]\nWantedBy=timers.target\n",
    }


def install(job: Job) -> None:
    call("systemctl", "--user", "show-environment")  # before any file is written
    _folder().mkdir(parents=True, exist_ok=True)
    for name, text in render(job).items():
        fs.write_atomic(_folder() / name, os.fsencode(text))
    call("systemctl", "--user", "daemon-reload")
    call("systemctl", "--user", "enable", TIMER)
    call("systemctl", "--user", "restart", TIMER)


def remove() -> None:
    call("systemctl", "--user", "disable", "--now", TIMER, check=False)
    for name in (TIMER, SERVICE):
        (_folder() / name).unlink(missing_ok=True)
    call("systemctl", "--user", "daemon-reload", check=False)


def probe(job: Job) -> Probe:
    if not all((_folder() / name).exists() for name in (TIMER, SERVICE)):
        return Probe(False)
    if not available():  # as over ssh, with no session bus
        return Probe(True, doubt="systemd does not answer from here, so the timer was not checked")
    for question, state in (("is-enabled", "disabled"), ("is-active", "stopped")):
        if call("systemctl", "--user", question, TIMER, check=False).returncode:
            return Probe(True, f"the timer {TIMER} is {state}")
    return Probe(True)
