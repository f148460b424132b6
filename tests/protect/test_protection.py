"""The checklist that `status` opens with."""

import json
import os
import time

import pytest

from notes import line, note
from retain.base import own_folders
from retain.memory.history.repository import blob_id
from retain.schedule import cron
from retain.schedule.job import Probe
from setups import EVERYTHING, checks, run_fix, verdicts
from world import ANYWHERE, DAY, Claude, Keyboard, P, contents, linux, not_root, posix, retain

NAMES = ["archive", "stored", "second-disk", "copies", "client-sweep", "schedule", "hooks", "history", "memory"]


@pytest.fixture(autouse=True)
def machine(drives, memory):
    memory.fill(["a", "b", "c"])
    memory.claude.session(5), memory.claude.write("plans/a.md", days=5)
    drives.plug_in()


def set_up(drives, *flags):
    retain("init", "--archive", drives.archive, *flags, "--yes")


def test_with_no_set_up_status_changes_nothing_and_names_one_command(home):
    before = contents(home)
    assert verdicts() == dict.fromkeys(NAMES, False) | {"memory": True}
    shown = retain("status").out
    assert shown.startswith("Not fully protected: 8 checks are not fine.")
    assert shown.count("retain init") == 1
    retain("status", "--check", code=1)
    assert contents(home) == before


@posix
def test_the_verdict_is_given_in_a_folder_that_has_been_deleted(home, monkeypatch):
    (home / "gone").mkdir(), monkeypatch.chdir(home / "gone"), (home / "gone").rmdir()
    assert list(checks()) == NAMES
    assert "current folder has been deleted" in retain("memory", "check", code=1).err


def test_all_is_fine_only_once_the_schedule_and_the_hooks_have_run(drives, memory):
    set_up(drives, *EVERYTHING)
    assert verdicts() == dict.fromkeys(NAMES, True) | {"schedule": None, "hooks": None}
    retain("status", "--check", code=1)
    assert run_fix("schedule")["ok"] is True
    memory.hook("SessionStart")
    assert retain("status", "--check").out.startswith("Protected: every check is fine.")
    assert retain("status", "--check", "--json").json["protected"] is True


@pytest.mark.parametrize("name", ["archive", "second-disk", "copies", "client-sweep", "history"])
def test_with_no_set_up_each_fix_mends_its_line(name):
    assert run_fix(name)["ok"] is True


@pytest.mark.parametrize("elsewhere", [False, True])
def test_with_only_an_archive_each_fix_mends_its_line(drives, memory, monkeypatch, home, elsewhere):
    set_up(drives)
    flags = ["--claude-dir", memory.claude.root] if elsewhere else []
    if elsewhere:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(Claude(home / "other").root))
    assert run_fix("client-sweep", *flags)["ok"] is True
    assert run_fix("schedule", *flags)["ok"] is None
    assert run_fix("schedule", *flags)["ok"] is True
    assert run_fix("copies", *flags)["ok"] is True
    assert run_fix("hooks", *flags)["ok"] is None
    with monkeypatch.context() as in_the_client:
        in_the_client.setenv("CLAUDE_CONFIG_DIR", str(memory.claude.root))
        memory.hook("SessionStart")
    retain("status", "--check", *flags)


def test_one_disk_is_never_fine_until_a_drive_comes(drives, memory, home):
    drives.unplug()
    retain("init", "--archive", home / "a", "--compress", "--allow-same-volume", *EVERYTHING, "--yes")
    retain("schedule", "run"), memory.hook("SessionStart")
    assert retain("status", "--check", code=1).out.startswith("Protected, but not against the loss of a disk.")
    assert checks()["second-disk"]["fix"] is None
    drives.plug_in()
    run_fix("second-disk")
    retain("status", "--check")


def test_with_the_drive_away_nothing_is_claimed_of_the_archive(drives):
    set_up(drives, *EVERYTHING)
    drives.unplug()
    seen = checks()
    assert [seen[name]["ok"] for name in NAMES[:5]] == [False, None, None, None, None]
    assert [check["fix"] for check in seen.values() if check["fix"]] == []
    assert "will delete" not in retain("status").out
    assert not drives.second.exists()


@not_root
def test_an_archive_that_cannot_be_written_to_is_not_fine(drives):
    set_up(drives)
    drives.archive.chmod(0o500)
    assert verdicts()["archive"] is False
    assert checks()["copies"]["fix"] is None


def test_copies_are_judged_by_what_the_archive_holds(drives):
    set_up(drives, *EVERYTHING)
    (stored,) = drives.archive.glob("copies/**/out.txt*")
    stored.unlink()
    assert verdicts()["copies"] is verdicts()["client-sweep"] is False
    assert run_fix("copies")["ok"] is True


def test_copies_allow_for_what_has_had_no_chance(drives, claude, wait):
    set_up(drives, "--copy-recent")
    id = claude.session(0.5)
    assert verdicts()["copies"] is False  # nothing is going to copy it
    marker = claude.mark_live(id)
    assert verdicts()["copies"] is True
    marker.unlink()
    set_up(drives, "--schedule")
    assert "but 1 session" in checks()["copies"]["why"]
    assert verdicts()["copies"] is True
    wait(1.9)
    assert verdicts()["copies"] is False


def test_what_the_last_run_should_have_copied_is_late(drives, claude):
    set_up(drives, *EVERYTHING)
    retain("schedule", "run")
    claude.mark_live(claude.session(0.1))
    assert verdicts()["copies"] is False


def test_no_fix_is_offered_for_copies_that_do_not_fit(drives, claude):
    set_up(drives)
    drives.free = 10**6
    claude.write("plans/large.md", "x" * 2 * 10**6, days=1)
    assert checks()["copies"]["fix"] is None
    assert "Make room" in checks()["copies"]["why"]


@pytest.mark.parametrize(("users", "projects"), [(3650, 7), (30, 7), (30, 60), (7, None)])
def test_the_fix_for_the_sweep_holds_against_a_projects_settings(drives, memory, users, projects):
    claude = memory.claude
    claude.session(1, cwd=str(memory.project))
    claude.settings(cleanupPeriodDays=users)
    if projects:
        Claude(memory.project).write(".claude/settings.json", json.dumps({"cleanupPeriodDays": projects}))
    set_up(drives)
    assert run_fix("client-sweep")["ok"] is True


def test_the_sweep_is_not_fine_if_it_comes_before_the_next_copy(drives, claude):
    claude.settings(cleanupPeriodDays=3)
    set_up(drives, "--copy-recent")
    retain("schedule", "install", "--every", "1w", "--yes")
    claude.session(1)
    assert (verdicts()["copies"], verdicts()["client-sweep"]) == (True, False)
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 1


def test_what_has_a_copy_is_not_in_the_forecast(drives):
    def at_risk():
        forecast = retain("status", "--json").json["client_sweep"]
        return forecast["sessions"], forecast["plans"]

    set_up(drives)
    assert at_risk() == (1, 1)
    set_up(drives, "--copy-recent")
    assert at_risk() == (0, 0)


@pytest.mark.parametrize("trouble", ["overdue", "no-drive", "old-approval"])
def test_each_fix_for_the_schedule_mends_it(drives, wait, trouble):
    set_up(drives, "--schedule")
    if trouble == "overdue":
        wait(4)
    elif trouble == "no-drive":
        drives.unplug(), retain("schedule", "run", code=10), drives.plug_in()
    else:
        retain("schedule", "run")
        set_up(drives, "--copy-recent")
    assert verdicts()["schedule"] is False
    assert run_fix("schedule")["ok"] is True


def test_the_history_must_hold_the_notes_and_be_readable(drives, memory):
    set_up(drives)
    memory.write("a.md", note(body="Edited by hand.\n"))
    assert verdicts()["history"] is True
    os.utime(memory / "a.md", (time.time() - 3 * DAY,) * 2)
    assert run_fix("history")["ok"] is True
    id = blob_id((memory / "a.md").read_bytes()).decode()
    stored = own_folders.history_dir() / "objects" / id[:2] / id[2:]
    stored.chmod(0o600), stored.write_bytes(b"garbled")
    assert verdicts()["history"] is False
    assert run_fix("history")["ok"] is True


def empty_the_store(memory):
    for name in memory.files():
        (memory / name).unlink()


def drop_a_pointer(memory):
    memory.index = line("a") + line("b")


def lose_a_note(memory):
    (memory / "c.md").unlink()


def overfill_the_index(memory):
    memory.fill([f"note-{number}" for number in range(205)] + ["a", "b", "c"])


@pytest.mark.parametrize("harm", [empty_the_store, drop_a_pointer, lose_a_note, overfill_the_index])
def test_each_fix_for_a_store_mends_it(drives, memory, harm, monkeypatch, home):
    set_up(drives)
    harm(memory)
    monkeypatch.chdir(home)
    assert run_fix("memory")["ok"] is True
    assert (memory / "c.md").exists()


def test_no_fix_is_offered_for_a_store_that_no_command_mends(memory):
    memory.index += "## Notes on [it](never-written.md)\n"
    assert (verdicts()["memory"], checks()["memory"]["fix"]) == (False, None)
    assert "retain memory check --all" in checks()["memory"]["why"]


def test_a_vanished_session_is_shown_near_the_top(drives, claude):
    id = claude.session(3)
    set_up(drives, "--copy-recent")
    (claude / f"{P}/{id}.jsonl").unlink()
    (vanished,) = retain("status", "--json").json["vanished"]
    assert (vanished["session"], vanished["copied"]) == (id, True)
    shown = retain("status").out
    assert shown.index(id[:8]) < shown.index("Transcripts")


@linux
@pytest.mark.parametrize("path", [f"{P}2", "uploads", "plans/\udcff.md"])
def test_copies_are_not_fine_while_something_is_out_of_their_reach(drives, claude, home, path):
    set_up(drives, "--copy-recent")
    claude.write(path) if path.endswith(".md") else (claude / path).symlink_to(Claude(home / "elsewhere").root)
    assert verdicts()["copies"] is False
    assert "No copy is made of" in checks()["copies"]["why"]


def test_a_copy_that_verify_has_found_damaged_is_not_fine_until_it_is_made_anew(drives):
    set_up(drives, *EVERYTHING)
    (stored,) = drives.archive.glob("copies/**/out.txt")
    stored.write_bytes(stored.read_bytes().upper())
    retain("archive", "verify", code=1)
    assert run_fix("copies")["ok"] is True
    retain("archive", "verify")


def test_a_run_by_hand_does_not_show_that_a_doubtful_job_fires(drives, monkeypatch):
    set_up(drives)
    monkeypatch.setattr(cron, "probe", lambda job: Probe(True, doubt="no cron daemon seems to be running"))
    retain("schedule", "install", "--backend", "cron", "--yes")
    retain("schedule", "run", stdin=Keyboard(""))
    assert verdicts()["schedule"] is None
    retain("schedule", "run")
    assert verdicts()["schedule"] is True


def test_an_earlier_archive_on_this_disk_is_named(drives, home):
    retain("init", "--archive", home / "first", *ANYWHERE, "--copy-recent", "--yes")
    set_up(drives, "--copy-recent")
    assert str(home / "first") in checks()["second-disk"]["why"]
