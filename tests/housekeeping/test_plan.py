import json
import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from retain.base import units
from world import P, configure, contents, linux, message, not_root, on_this_system, posix, retain, stamp

S = "0a1b2c3d-0000-4000-8000-00000000abcd"


def plan(*words):
    return retain("plan", "--json", *words)


def reasons(*words):
    return {kept["session"]: kept["reason"] for kept in plan(*words).json["kept"]}


def test_plan_needs_no_configuration_and_changes_nothing(claude, home):
    claude.session(40)
    before = contents(home)
    out = retain("plan", "--files").out
    assert "retain init --archive" in out
    assert "tool-results/out.txt" in out
    assert contents(home) == before


def test_a_session_is_selected_as_one(claude):
    old, new = claude.session(40), claude.session(1, mtime=40)
    claude.write(f"projects/-other/{old}/tool-results/b.txt", days=0)
    assert len(plan().paths) == 5
    assert plan().sessions == {old}
    assert reasons() == {new: "recent"}


def test_age_comes_from_the_last_message_and_not_from_mtime_or_bookkeeping(claude):
    noise = json.dumps({"type": "queue-operation", "timestamp": stamp(0), "pad": "x" * 1000}).encode() + b"\n"
    claude.write(f"{P}/{S}.jsonl", message(47) + noise * 65, days=0)
    assert plan().sessions == {S}
    assert plan("--older-than", "48 days").sessions == set()


@pytest.mark.parametrize(
    "tail",
    [b'{"type":"user","timestamp":"2999', b"\0" * 70_000, b'{"type":"user","mes' + message(40), b"\xff\xfe\n\n"],
    ids=["torn", "nul", "fused", "binary"],
)
def test_a_damaged_tail_is_dated_from_the_last_whole_message(claude, tail):
    claude.write(f"{P}/{S}.jsonl", message(40) + tail)
    assert plan().sessions == {S}


def test_a_recent_message_fused_to_a_cut_one_keeps_the_session(claude):
    claude.write(f"{P}/{S}.jsonl", message(40) + b'{"type":"user","message":{"cont' + message(1), days=40)
    assert plan().sessions == set()


@pytest.mark.parametrize(("days", "selected"), [(1, set()), (40, {S})])
def test_a_line_of_64_mib_is_dated(claude, days, selected):
    claude.write(f"{P}/{S}.jsonl", message(41 - days) + message(days, "x" * 2**26), days=41 - days)
    assert plan().sessions == selected


@pytest.mark.parametrize("data", [b"", os.urandom(5000)], ids=["empty", "binary"])
def test_a_transcript_with_no_message_is_dated_by_mtime_and_says_so(claude, data):
    claude.write(f"{P}/{S}.jsonl", data, days=40)
    assert plan().sessions == {S}
    assert "Dated by the file's time" in retain("plan").out


def test_sidecars_with_no_transcript_are_judged_by_the_newest(claude):
    claude.write(f"{P}/{S}/tool-results/old.txt", days=40)
    claude.write(f"{P}/{S}/tool-results/new.txt", days=1)
    assert plan().paths == set()


def test_a_flat_subagent_log_goes_with_the_session_that_it_names(claude):
    id = claude.session(1)
    claude.write(f"{P}/agent-a1b2c3d.jsonl", message(40, sessionId=id), days=40)
    assert plan().paths == set()


def test_a_live_session_stays(claude):
    id = claude.session(40)
    claude.mark_live(id)
    assert reasons() == {id: "live"}


def test_a_marker_of_a_dead_process_or_a_reused_pid_holds_nothing(claude):
    dead, reused = claude.session(40), claude.session(40)
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        pass
    claude.mark_live(dead, pid=process.pid)
    claude.mark_live(reused, startedAt=1e12, procStart="1")
    assert plan().sessions == {dead, reused}


@linux
def test_a_session_marked_from_a_container_stays_and_we_say_so(claude):
    id = claude.session(40)
    claude.mark_live(id, pid=4_000_000, pidDomain="linux:other:pid:[1]")
    assert reasons() == {id: "unsure"}
    assert "Cannot tell whether" in retain("plan").out


def test_an_empty_plan_says_why_and_until_when(claude):
    claude.session(4)
    due = datetime.fromisoformat(plan().json["next_eligible"]) - datetime.now(UTC)
    assert abs(due - timedelta(days=10)) < timedelta(minutes=5)
    assert "1 active since the cutoff. The next becomes eligible on" in retain("plan").out


@pytest.mark.parametrize(
    "words",
    [("--older-than", age) for age in ("3m", "7", "", "-1d")]
    + [("--before", "2999-01-01"), ("--before", "yesterday"), ("--before", "2020-01-01", "--older-than", "1d")],
)
def test_a_cutoff_that_is_unclear_or_in_the_future_is_refused(claude, words):
    assert retain("plan", *words, code=2).err


def test_the_cutoff_is_an_instant_with_an_offset(claude):
    cutoff = datetime.fromisoformat(plan("--before", "2020-03-01T12:00+02:00").json["cutoff"])
    assert cutoff == datetime(2020, 3, 1, 10, tzinfo=UTC)


def test_windows_for_a_project_and_a_rule(claude):
    short, forever, usual = (
        claude.session(5, cwd=on_this_system("/w/a")),
        claude.session(400, cwd=on_this_system("/w/b/c")),
        claude.session(5),
    )
    claude.write("paste-cache/0123abcd.txt", days=2)
    configure(f"[projects.a]\nolder_than='3d'\n[projects.'{on_this_system('/w/b')}']\nolder_than='forever'")
    configure("[rules.paste-cache]\nolder_than='1d'")
    assert plan().sessions == {short, None}
    assert reasons() == {forever: "forever", usual: "recent"}
    assert plan("--older-than", "7d").paths == set()


def test_a_longer_window_of_one_rule_keeps_the_whole_session(claude):
    claude.session(40)
    configure("[rules.file-history]\nolder_than='60d'")
    assert plan().paths == set()


def test_projects_with_one_slug_are_told_apart_by_cwd(claude):
    one, _ = claude.session(40, cwd=on_this_system("/w/日本")), claude.session(40, cwd=on_this_system("/w/中国"))
    assert plan("--project", on_this_system("/w/日本")).sessions == {one}
    assert "No session belongs" in retain("plan", "--project", "typo", code=1).err


def test_desktop_sessions_stay_with_a_copy_unless_a_setting_moves_them(claude):
    id = claude.session(40, "words " * 2000, entrypoint="claude-desktop")
    assert (reasons(), len(plan().json["copies"])) == ({id: "desktop"}, 4)
    assert "Sessions of the desktop app keep 12." in retain("plan").out
    configure("keep_desktop_sessions = false")
    assert plan().sessions == {id}
    assert "sidebar" in retain("plan").out


def test_the_clients_sweep_is_a_warning_only_when_it_comes_first(claude, home):
    claude.session(1, cwd=str(home / "app"))
    assert plan().json["warnings"] == []
    assert "cleanupPeriodDays" in retain("plan", "--older-than", "45d").out
    low = claude.write("../app/.claude/settings.json", '{"cleanupPeriodDays": 5}').resolve()
    assert str(low) in retain("plan").out


def test_a_recent_session_with_an_old_mtime_is_at_risk(claude):
    claude.session(1, mtime=60)
    assert "would take 1 session" in retain("plan").out


def test_the_printed_command_applies_the_same_cutoff(claude, archive):
    claude.session(40), claude.session(5, cwd=on_this_system("/w/a"))
    configure("[projects.a]\nolder_than='3d'")
    planned = plan()
    command = shlex.split(planned.json["apply_command"])
    done = retain(*command[1:], "--yes", "--json").json
    assert (done["cutoff"], done["moved_files"]) == (planned.json["cutoff"], 8)


@posix
def test_odd_entries_are_named_and_stop_nothing(claude, home):
    id = claude.session(40)
    os.mkfifo(claude / P / f"{S}.jsonl")
    os.symlink("loop", claude / P / "loop")
    (home / "elsewhere").mkdir()
    os.symlink(home / "elsewhere", claude / "projects/-linked")
    assert plan().sessions == {id}
    out = retain("plan").out
    assert all(said in out for said in ("not a regular file", "broken or loops", "-linked is a link"))


@linux
def test_a_name_that_is_not_utf8_stays(claude):
    id = claude.session(40)
    claude.write(os.fsdecode(f"{P}/{id}/tool-results/".encode() + b"\xff.txt"))
    assert len(plan().paths) == 4
    assert "not UTF-8" in retain("plan").out


@not_root
def test_an_unreadable_folder_keeps_its_session_and_no_other(claude):
    hidden, other = claude.session(40), claude.session(40)
    (claude / P / hidden / "subagents").chmod(0)
    assert plan().sessions == {other}
    assert "Permission denied" in retain("plan").out


@posix
def test_the_projects_folder_may_be_a_link(claude, archive, home):
    claude.session(40)
    (claude / "projects").rename(home / "moved")
    os.symlink(home / "moved", claude / "projects")
    before = contents(home / "moved")
    assert retain("apply", "--yes", "--json").json["moved_files"] == 4
    retain("undo", "--yes", "--no-touch")
    assert contents(home / "moved") == before


def test_names_reach_the_terminal_as_text(claude):
    claude.session(40, cwd="/w/[red]\x1b[2J")
    out = retain("plan").out
    assert "/w/[red]\\x1b[2J" in out


def test_a_session_belongs_to_the_project_where_it_began(claude):
    claude.write(f"{P}/{S}.jsonl", message(41, entrypoint="claude-desktop") + message(40, cwd="/tmp", entrypoint="cli"))
    path = configure("keep_desktop_sessions = true")
    assert reasons() == {S: "desktop"}
    path.write_text("[projects.app]\nolder_than = 'forever'")
    claude.write(f"{P}/{S[:-1]}e.jsonl", "no message", days=40)
    assert set(reasons().values()) == {"forever"}
    assert plan().paths == set()


@pytest.mark.parametrize("how", ["rule", pytest.param("link", marks=posix), pytest.param("mode", marks=not_root)])
def test_sidecars_stay_when_their_transcript_is_out_of_sight(claude, home, how):
    id = claude.session(1, mtime=40)
    if how == "rule":
        configure(f"[rules.mine]\nverdict = 'knowledge'\npatterns = ['{id}.jsonl']")
    elif how == "link":
        (claude / P).rename(home / "elsewhere")
        (claude / P).symlink_to(home / "elsewhere")
    else:
        (claude / P).chmod(0)
    assert plan().paths == set()


@posix
def test_the_printed_command_also_fixes_a_projects_own_cutoff(claude, archive, monkeypatch):
    claude.session(50), claude.session(29.9)
    configure("[projects.app]\nolder_than = '30d'")
    command = shlex.split(plan("--older-than", "7d").json["apply_command"])
    later = units.now() + timedelta(days=1)
    monkeypatch.setattr(units, "now", lambda: later)
    assert retain(*command[1:], "--yes", "--json").json["moved_files"] == 4


def test_a_budget_counts_the_chosen_project_and_says_if_it_is_met_or_cannot_be(claude, home):
    claude.session(1, cwd=str(home))
    large = claude.session(2, "x" * 90_000)
    assert "met already" in plan("--max-size", "10kB", "--project", ".").json["warnings"][0]
    retain("pin", large)
    assert "cannot be met" in plan("--max-size", "10kB").json["warnings"][0]


def test_keep_last_counts_in_each_project(claude):
    oldest, _, _ = claude.session(50), claude.session(40), claude.session(90, cwd="/w/b")
    assert retain("plan", "--keep-last", "1", "--json").sessions == {oldest}


def test_max_size_becomes_a_cutoff(claude):
    ids = [claude.session(days, "x" * 100_000) for days in (9, 5, 3, 1)]
    planned = retain("plan", "--max-size", "250kB", "--json")
    assert planned.sessions == set(ids[:2])
    assert retain("plan", "--before", planned.json["cutoff"], "--json").sessions == set(ids[:2])
    assert retain("plan", "--max-size", "1GiB", "--json").paths == set()
