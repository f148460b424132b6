"""Schedulers that refuse a job, or that look for it somewhere else."""

import time

import pytest

from schedules import install, state
from world import posix, retain

pytestmark = posix


@pytest.fixture
def answer(schedulers):
    """Has a stand-in run some shell code first, when its arguments fit a shell pattern."""

    def answer(program, pattern, code):
        first, rest = (schedulers / program).read_text().split("\n", 1)
        (schedulers / program).write_text(f'{first}\ncase "$*" in {pattern}) {code};; esac\n{rest}')

    return answer


def job_files(home):
    return {path: path.read_bytes() for path in home.rglob("*agent-retain.*")}


@pytest.mark.parametrize("command", [["remove"], ["install", "--at", "04:00"]])
def test_systemd_keeps_no_stamp_of_an_earlier_job(claude, archive, home, command):
    install(backend="systemd")
    stamp = home / ".local/share/systemd/timers/stamp-agent-retain.timer"
    stamp.parent.mkdir(parents=True)
    stamp.touch()
    retain("schedule", *command, "--yes")
    assert not stamp.exists()


def test_the_units_go_where_systemd_looks_and_not_where_the_shell_says(claude, archive, home, answer):
    answer("systemctl", "*UnitPath*", f"""echo '"{home}/its own/systemd/user.control" /etc/systemd/user'; exit""")
    install(backend="systemd")
    assert {path.parent for path in job_files(home)} == {home / "its own/systemd/user"}
    assert state() == "never-ran"
    retain("schedule", "remove", "--yes")
    assert job_files(home) == {}


@pytest.mark.parametrize(
    ("backend", "program", "step"), [("systemd", "systemctl", "*\\ enable*"), ("launchd", "launchctl", "bootstrap*")]
)
@pytest.mark.parametrize("had_job", [False, True])
def test_a_refused_job_leaves_the_files_as_they_were(
    claude, archive, home, answer, monkeypatch, backend, program, step, had_job
):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    if had_job:
        install(backend=backend)
    before = job_files(home)
    answer(program, step, "echo refused >&2; exit 5")
    assert "refused" in install("--at", "04:00", backend=backend, code=1).err
    assert job_files(home) == before


def test_launchd_is_asked_again_until_the_earlier_job_is_gone(claude, archive, home, answer):
    install(backend="launchd")
    answer("launchctl", "bootstrap*", f"mkdir '{home}/refused once' 2>/dev/null && exit 5")
    install("--at", "04:00", backend="launchd")
    assert ((home / "refused once").exists(), state()) == (True, "never-ran")


@pytest.mark.parametrize("code", [112, 125])
def test_a_mac_with_no_desktop_session_is_named_as_the_cause(claude, archive, home, answer, code):
    install(backend="launchd")
    before = job_files(home)
    answer("launchctl", "*gui/*", f"exit {code}")
    assert "not logged in" in retain("schedule", "status", "--json", code=1).json["detail"]
    error = " ".join(install("--at", "04:00", backend="launchd", code=1).err.split())
    assert "only over ssh" in error and "--backend cron" in error
    assert job_files(home) == before
