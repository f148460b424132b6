import sys

from schedules import install, state
from world import P, not_root, posix, retain


@posix
def test_the_scheduler_itself_is_asked(claude, archive, schedulers):
    install()
    crontab = schedulers / "crontab.state"
    crontab.write_text("#" + crontab.read_text())
    assert state() == "failing"
    crontab.write_text("")
    assert state() == "not-installed"
    install(backend="systemd")
    (schedulers / "systemctl.state").write_text("")
    assert state() == "failing"


def test_overdue(claude, archive, wait):
    install()
    wait(3)
    assert state() == "overdue"
    retain("schedule", "run")
    assert state() == "working"
    wait(3)
    assert state() == "overdue"


def test_an_absent_drive_is_a_skip_and_after_days_a_failure(claude, archive, home, wait):
    install()
    retain("schedule", "run")
    id = claude.session(40)
    archive.rename(home / "away")
    for expected in ("working", "working", "working", "failing"):
        wait(1)
        retain("schedule", "run", code=10)
        assert state() == expected
    assert "is not there" in retain("schedule", "status", code=1).out
    (home / "away").rename(archive)
    wait(1)
    retain("schedule", "run")
    assert state() == "working"
    assert not (claude / P / f"{id}.jsonl").exists()


def test_a_program_that_has_moved(claude, archive, monkeypatch, home):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(home / "old/python"))
        install()
    assert "has moved" in retain("schedule", "status", code=1).out
    install()
    assert state() == "never-ran"


@not_root
def test_a_folder_that_cannot_be_read_is_in_the_record_and_after_days_a_failure(claude, archive, wait):
    install()
    claude.session(40)
    (claude / P).chmod(0)
    for _ in range(4):
        wait(1)
        retain("schedule", "run")
    assert state() == "failing"
    assert f"Cannot read {P}" in retain("schedule", "status", code=1).out
