"""The guided set-up tries the job and a hook, and names a denial for what it is."""

import errno
import os
import plistlib
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from retain.base import denial, own_folders
from retain.cli.setup import dragged_path
from retain.hooks import traces
from retain.schedule import backends, installed, run_log, trial, trial_record
from schedules import install, state
from setups import checks, trial_in_this_process
from world import WINDOWS, Keyboard, contents, posix, retain

ENTER = "\n" * 12


def init(code=0, answers=ENTER):
    return " ".join(retain("init", stdin=Keyboard(answers), code=code).out.split())


@contextmanager
def denied(place, number=errno.EPERM):
    """With EPERM names can still be seen, as on macOS. With EACCES they cannot, as below a folder of mode 000."""

    def guarded(call, allows_the_top):
        def guard(path, *more, **options):
            is_inside = isinstance(path, str | Path) and Path(path).is_relative_to(place)
            if is_inside and not (allows_the_top and Path(path) == place):
                raise PermissionError(number, os.strerror(number), str(path))
            return call(path, *more, **options)

        return guard

    with pytest.MonkeyPatch.context() as patch:
        for name in ("open", "scandir", "listdir", *(("stat", "lstat") if number == errno.EACCES else ())):
            patch.setattr(os, name, guarded(getattr(os, name), "stat" in name))
        yield


@contextmanager
def as_a_launchd_job():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(denial, "sys", SimpleNamespace(platform="darwin", executable=sys.executable))
        patch.setattr(os, "getppid", lambda: 1)
        yield


@pytest.mark.parametrize("backend", ["schtasks"] if WINDOWS else ["systemd", "launchd", "schtasks", "cron"])
def test_the_trial_moves_nothing_and_is_no_run(claude, archive, home, schedulers, real_trials, backend):
    claude.session(40)
    install(backend=backend)
    before = claude.contents(), contents(archive), contents(schedulers)
    assert trial.run(installed.load().job) == []
    assert (claude.contents(), contents(archive), contents(schedulers)) == before
    assert not list(home.rglob("*agent-retain-trial*"))
    assert (state(), run_log.records()) == ("never-ran", [])
    assert retain("schedule", "run", "--json").json["outcome"] == "moved"


def test_a_trial_that_starts_late_or_is_interrupted_changes_no_run(claude, archive, monkeypatch):
    claude.session(40), claude.session(40, cwd="/work/shop")
    install()
    waiting = []

    @contextmanager
    def interrupted(job, errors):
        waiting.append(job)
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr(backends.scheduler(installed.load().job.backend), "started_once", interrupted)
    init(code=130, answers="\nn\nn\nn\n")
    before = claude.contents()
    with trial_in_this_process(waiting[0], None):
        assert (claude.contents(), state()) == (before, "never-ran")
    assert retain("schedule", "run", "--json").json["outcome"] == "moved"


@posix
def test_a_drive_that_only_the_job_is_denied_is_named_with_the_program_to_add(claude, drives, monkeypatch):
    claude.session(40), drives.plug_in()
    monkeypatch.setattr(backends, "choose", lambda name: "launchd")

    @contextmanager
    def under_launchd(job, errors):
        with denied(drives.second), as_a_launchd_job(), trial_in_this_process(job, errors) as has_ended:
            pass
        yield has_ended

    with monkeypatch.context() as patch:
        patch.setattr("retain.schedule.launchd.started_once", under_launchd)
        said = init(code=3)
    assert f"Full Disk Access, and add {os.path.realpath(sys.executable)}" in said
    retain("schedule", "run", stdin=Keyboard(""))  # the terminal is allowed, which proves nothing
    line = checks()["schedule"]
    assert (line["ok"], line["fix"], "Full Disk Access" in line["why"]) == (False, "retain init", True)
    assert "Started by launchd" in init()
    assert state() == "working"


def test_a_job_that_gives_no_answer_is_waited_for_only_so_long(claude, drives, monkeypatch):
    @contextmanager
    def silent(job, errors):
        errors.write_text("Traceback\nNo module named retain\n")
        yield lambda: False

    monkeypatch.setattr(trial, "PATIENCE", 0)
    monkeypatch.setattr(backends.scheduler(backends.choose(None)), "started_once", silent)
    assert "no answer in 0 seconds. It said: No module named retain." in init(code=3)
    assert state() == "failing"
    retain("schedule", "run")  # by the scheduler, after all
    assert state() == "working"


@posix
def test_a_hook_is_tried_and_leaves_no_trace(claude, drives, real_trials, monkeypatch, home):
    monkeypatch.setattr(trial, "can_try", lambda job: False)
    assert "A hook ran without fault" in init()
    assert (traces.of(claude.root), checks()["hooks"]["ok"]) == ([], None)
    monkeypatch.setenv("PYTHONHOME", str(home))
    assert "The step `hooks` failed: They are installed, but failed a trial in /bin/sh" in init(code=3)


@posix
@pytest.mark.parametrize("number", [errno.EPERM, errno.EACCES])
@pytest.mark.parametrize("place", ["archive", "archive/runs", ".claude", ".claude/projects"])
def test_a_denial_is_named_in_the_log_and_stays_until_the_job_is_let_in(claude, archive, home, place, number):
    claude.session(40)
    install()
    with denied(home / place, number):
        retain("schedule", "run", code=1)
    (run,) = run_log.records()
    assert (run.outcome, f"Access to {home / place} is denied" in run.detail) == ("failed", True)
    retain("schedule", "run", stdin=Keyboard(""))
    assert (state(), "is denied" in checks()["schedule"]["why"]) == ("failing", True)
    trial.run(installed.load().job)
    assert state() == "working"


@posix
@pytest.mark.parametrize("number", [errno.EPERM, errno.EACCES])
@pytest.mark.parametrize("place", ["", "runs", "retain-archive.json"])
def test_a_denied_archive_is_neither_away_nor_damaged_nor_lost(claude, archive, place, number):
    claude.session(40)
    retain("apply", "--yes")
    with denied(archive / place, number):
        lines = checks()
        assert ("is denied" in lines["archive"]["why"], lines["stored"]["ok"]) == (True, None)
        for words in (["apply", "--yes"], ["undo", "--yes"], ["archive", "list"], ["archive", "verify"]):
            assert "is denied" in " ".join(retain(*words, code=1).err.split())
    assert checks()["stored"]["ok"] is True


@posix
@pytest.mark.parametrize("number", [errno.EPERM, errno.EACCES])
def test_a_denied_agent_is_not_taken_for_one_that_is_not_installed(claude, codex, archive, number):
    claude.session(40), codex.thread(40)
    with denied(codex.root, number):
        install()
        lines = retain("status", "--json").json["agents"][-1]["protection"]
        assert [(line["ok"], "is denied" in line["why"]) for line in lines] == [(False, True)]
        assert "is denied" in " ".join(retain("search", "hello", code=3).out.split())
        assert retain("apply", "--yes", "--json").json["moved_files"]


def test_a_windows_drive_that_is_not_ready_is_no_denial():
    error = PermissionError(errno.EACCES, "The device is not ready")
    error.winerror = 21
    assert not denial.is_one(error)


@posix
def test_launchd_gets_a_file_that_it_accepts(claude, archive, home):
    install(backend="launchd")
    (file,) = home.glob("Library/LaunchAgents/*")
    file.chmod(0o666)
    install("--at", "04:00", backend="launchd")
    agent = plistlib.loads(file.read_bytes())
    assert (file.stat().st_mode & 0o022, agent["ExitTimeOut"], agent["MaterializeDatalessFiles"]) == (0, 20, True)


def test_the_stored_record_of_a_trial_opens(archive):
    shutil.copy(Path(__file__).parent.parent / "fixtures/v1/schedule-trial.json", own_folders.data_dir())
    assert "is denied" in trial_record.load().faults[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"/Volumes/My\ Disk\ \(2\)/Ann\'s ", "/Volumes/My Disk (2)/Ann's"),
        (r"/Volumes/My\ Disk/Ann's archive", "/Volumes/My Disk/Ann's archive"),
        (r"/Volumes/Ends\ in\  ", "/Volumes/Ends in "),
        (r"'/media/Ann'\''s disk' ", "/media/Ann's disk"),
        ("'/media/My Disk'/archive", "/media/My Disk/archive"),
        (r"/Volumes/My\ Disk /archive", "/Volumes/My Disk/archive"),
        ("'/media/My Disk' /archive", "/media/My Disk/archive"),
        (r"/Volumes/Ends\ in\ /archive", "/Volumes/Ends in /archive"),
        ("'/media/Ends in /archive'", "/media/Ends in /archive"),
        ("'/media/Ann's disk'", "/media/Ann's disk"),
        ('"/media/My  Disk"', "/media/My  Disk"),
        (r"& 'd:\Ann''s drive\new'", r"d:\Ann's drive\new"),
        ('"D:\\My Disk\\"', "D:\\My Disk\\"),
        (r'"D:\My Disk"\archive', r"D:\My Disk\archive"),
        (r"D:\new\ table", r"D:\new\ table"),
        (r'"\\nas\my share"', r"\\nas\my share"),
        ("file:///media/ann/My%20Caf%C3%A9 ", "/media/ann/My Café"),
        ("file://localhost/media/ann/disk /archive", "/media/ann/disk/archive"),
    ],
)
def test_a_dragged_path_is_taken_as_it_was_meant(typed, meant):
    assert dragged_path.plain(typed) == meant


@posix
def test_the_set_up_takes_a_dragged_folder(claude, drives):
    (folder := drives.second / "My Disk").mkdir(parents=True)
    init(answers=str(folder).replace(" ", "\\ ") + " \n")
    assert (folder / "retain-archive.json").exists()
