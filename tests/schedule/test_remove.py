import pytest

from schedules import MINE, install, state
from world import posix, read_json, retain


@pytest.mark.parametrize(
    "backend", [*(pytest.param(name, marks=posix) for name in ("cron", "systemd", "launchd")), "schtasks"]
)
def test_from_install_to_remove(claude, archive, schedulers, backend):
    assert state() == "not-installed"
    retain("schedule", "install", "--backend", backend, code=1)
    assert state() == "not-installed"
    install(backend=backend)
    assert state() == "never-ran"
    assert install("--json", backend=backend).json["changed"] is False
    claude.session(40)
    manifest = retain("schedule", "run", "--json").json["manifest"]
    approval = read_json(archive / manifest)["approval"]
    assert (approval["how"], len(approval["standing"])) == ("standing", 64)
    assert "/projects/*/{session}.jsonl" in approval["question"]
    assert state() == "working"
    assert "Moved 4 files" in retain("status").out
    retain("schedule", "remove", "--yes")
    assert state() == "not-installed"
    assert not any(path.read_text() for path in schedulers.glob("*.state"))
    retain("schedule", "run", code=1)


@posix
def test_only_our_own_line_is_added_and_removed(claude, archive, schedulers):
    (crontab := schedulers / "crontab.state").write_text(MINE)
    install(), install("--at", "3:05pm")
    assert crontab.read_text().removeprefix(MINE).startswith("5 15 * * * nice")
    assert crontab.read_text().count("\n") == 3
    retain("schedule", "remove", "--yes")
    assert crontab.read_text() == MINE
