import json
import os
import plistlib
import shutil
import subprocess
import sys
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from retain.system import units
from world import ANYWHERE, WINDOWS, Keyboard, P, configure, not_root, posix, read_json, retain

ODD = "a b%d 'é\" $HOME \\\\ \\%"
MINE = "MAILTO=me\n0 1 * * * backup # agent-retain is mentioned here\n"


def install(*words, backend="schtasks" if WINDOWS else "cron", **options):
    return retain("schedule", "install", "--backend", backend, "--yes", *words, **options)


def state():
    result = retain("schedule", "status", "--json", code=None)
    assert result.code == (0 if result.json["state"] in ("working", "never-ran") else 1)
    assert retain("status", "--json", code=None).json["schedule"]["state"] == result.json["state"]
    return result.json["state"]


def rendered(backend, *words):
    return retain("schedule", "install", "--backend", backend, "--print", "--json", *words).json["files"]


@pytest.fixture
def wait(monkeypatch):
    def wait(days):
        later = units.now() + timedelta(days=days)
        monkeypatch.setattr(units, "now", lambda: later)

    return wait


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


@posix
def test_a_crontab_that_cannot_be_read_is_not_replaced(claude, archive, schedulers):
    (schedulers / "crontab.state").mkdir()
    assert "`crontab -l` failed" in install(code=1).err
    assert state() == "not-installed"


def test_a_run_that_moves_nothing_says_why_and_until_when(claude, archive):
    claude.session(4)
    install()
    retain("schedule", "run")
    assert state() == "working"
    assert f"eligible on {units.day(units.now() + timedelta(days=10))}" in retain("schedule", "status").out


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


@pytest.mark.parametrize(
    ("approved", "edited", "shown"),
    [
        ("", "older_than = '3d'", "the window is now 3 days, and was 14 days"),
        ("", "[projects.app]\nolder_than = '3d'", "project app is now 3 days"),
        ("", "[rules.transcripts]\nolder_than = '3d'", "rule transcripts is now 3 days"),
        ("", "[rules.logs]\nverdict = 'byproduct'\npatterns = ['*.log']", "now also names *.log"),
        ("[projects.b]\nolder_than = 'forever'", "", "was for ever"),
        ("[rules.mine]\nverdict = 'knowledge'\npatterns = ['/paste-cache/']", "", "no longer protects"),
    ],
)
def test_a_widened_policy_moves_only_what_was_approved(claude, archive, approved, edited, shown):
    plain = configure("").read_text()
    configure(approved)
    install()
    old = claude.session(40)
    claude.session(5), claude.session(40, cwd="/w/b"), claude.write("a.log", days=40)
    claude.write("paste-cache/0123abcd.txt", days=40)
    was_approved = retain("plan", "--json").paths
    configure("").write_text(plain + edited)
    beyond = retain("plan", "--json").paths - was_approved
    assert beyond
    assert state() == "needs-approval"
    retain("schedule", "run")
    assert beyond <= set(claude.contents())
    assert not (claude / P / f"{old}.jsonl").exists()
    assert state() == "needs-approval"
    assert shown in install().out
    retain("schedule", "run")
    assert not beyond & set(claude.contents())
    assert state() == "working"


def test_a_widening_that_only_the_sessions_show_needs_approval_too(claude, archive):
    configure("[projects.'/w']\nolder_than = 'forever'")
    install()
    claude.session(40, cwd="/w/b")
    configure("[projects.b]\nolder_than = '20d'")
    retain("schedule", "run")
    assert len(claude.contents()) == 4
    assert state() == "needs-approval"


@pytest.mark.parametrize(
    "edit",
    ["older_than = '60d'", "[projects.app]\nolder_than = 'forever'", "[rules.transcripts]\nolder_than = '60d'"],
)
def test_narrowing_needs_no_approval_and_holds_at_once(claude, archive, edit):
    install()
    claude.session(40)
    configure(edit)
    retain("schedule", "run")
    assert len(claude.contents()) == 4
    assert state() == "working"


def test_another_archive_moves_nothing(claude, archive, home):
    install()
    claude.session(40)
    retain("init", "--archive", home / "other", *ANYWHERE, "--yes")
    retain("schedule", "run", code=1)
    assert len(claude.contents()) == 4
    assert state() == "needs-approval"


@posix
def test_the_cron_line_runs_in_a_bare_environment_with_odd_paths(claude, home, monkeypatch, schedulers):
    monkeypatch.setenv("RETAIN_DATA_DIR", str(home / ODD))
    retain("init", "--archive", home / "a", *ANYWHERE, "--yes")
    claude.session(40)
    install()
    command = (schedulers / "crontab.state").read_text().split(" ", 5)[5]
    assert "%" not in command.replace("\\%", "")
    subprocess.run(
        command.replace("\\%", "%"), shell=True, check=True, env={"PATH": "/usr/bin:/bin", "HOME": str(home)}
    )
    assert claude.contents() == {}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("every", ["6h", "1d", "1w"])
def test_systemd_accepts_the_units(home, monkeypatch, every):
    monkeypatch.setenv("RETAIN_DATA_DIR", str(home / ODD))
    (home / "run").mkdir()
    units = rendered("systemd", "--every", every)
    for name, text in units.items():
        (home / name).write_text(text)
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", *(f"./{name}" for name in units)], capture_output=True
    )
    assert (done.returncode, b"agent-retain" in done.stderr) == (0, False), done.stderr
    assert "a b%%d 'é\\\" $$HOME" in units["agent-retain.service"]
    assert "Persistent=true" in units["agent-retain.timer"]


def test_the_plist(home, monkeypatch):
    monkeypatch.setenv("RETAIN_DATA_DIR", str(home / "a <&> é"))
    (text,) = rendered("launchd", "--at", "03:15", "--every", "12h").values()
    agent = plistlib.loads(text.encode())
    assert agent["ProgramArguments"][-1] == os.environ["RETAIN_DATA_DIR"]
    assert agent["StartCalendarInterval"] == [{"Hour": 3, "Minute": 15}, {"Hour": 15, "Minute": 15}]


def test_the_task_xml(home, monkeypatch):
    monkeypatch.setenv("RETAIN_DATA_DIR", str(home / "a & é 5%"))
    (text,) = rendered("schtasks", "--every", "6h").values()
    task = ElementTree.fromstring(text)
    assert task.findtext(".//{*}Arguments").endswith(f'"{os.environ["RETAIN_DATA_DIR"]}"')
    assert task.findtext(".//{*}StartWhenAvailable") == "true"
    order = [child.tag.partition("}")[2] for child in task.find(".//{*}CalendarTrigger")]
    assert order == ["Enabled", "StartBoundary", "Repetition", "ScheduleByDay"]  # a sequence in the schema


@pytest.mark.parametrize("words", [("--at", "25:00"), ("--every", "5h"), ("--backend", "at")])
def test_what_no_scheduler_can_do_is_refused(words):
    assert words[1] in retain("schedule", "install", "--print", *words, code=2).err


def test_status_counts_what_the_clients_sweep_takes_first(claude, archive):
    claude.settings(cleanupPeriodDays=10)
    claude.session(8), claude.session(1), claude.write("plans/a.md", days=3)
    install()
    sweep = retain("status", "--json").json["client_sweep"]
    assert (sweep["sessions"], sweep["plans"]) == (2, 1)
    assert sweep["first"].startswith(units.day(units.now() + timedelta(days=2)))
    assert "plans/" in retain("status").out
    claude.settings(cleanupPeriodDays=30)
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 0


def init(home, *words, **options):
    return retain("init", "--archive", home / "a", *ANYWHERE, *words, **options)


def test_client_days_changes_one_key_and_yes_alone_changes_none(claude, home):
    before = '{\r\n    "env": {\r\n        "A": "é\\ud83d"\r\n    },\r\n    "cleanupPeriodDays": 20\r\n}\r\n'
    path = claude.write("settings.json", before)
    init(home, "--yes")
    init(home, "--yes", "--client-days", "0", code=2)
    init(home, "--yes", "--client-days", "5", code=1)
    assert path.read_bytes() == before.encode()
    assert "from 20 to 365" in init(home, "--yes", "--client-days", "365").out
    assert path.read_bytes() == before.replace("20", "365").encode()


def test_broken_settings_are_not_written_over(claude, home):
    path = claude.write("settings.json", '{"a": 1,}')
    assert "not valid JSON" in init(home, "--yes", "--client-days", "365", code=1).err
    assert path.read_text() == '{"a": 1,}'


@pytest.mark.parametrize(("answers", "values"), [("y\ny\n", {"cleanupPeriodDays": 3650}), ("y\nn\n", {})])
def test_init_asks_about_the_sweep_apart(claude, home, answers, values):
    path = claude.settings()
    init(home, stdin=Keyboard(answers))
    assert json.loads(path.read_text()) == values


@posix
def test_another_time_keeps_the_record_and_another_back_end_removes_nothing(claude, archive):
    install()
    retain("schedule", "run")
    install("--at", "05:00")
    assert "still runs" in retain("schedule", "remove", "--backend", "systemd", "--yes", code=1).err
    assert state() == "working"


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


def test_client_days_needs_no_archive(claude):
    retain("init", "--client-days", "365", "--yes")
    assert read_json(claude / "settings.json") == {"cleanupPeriodDays": 365}
