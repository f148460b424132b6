"""Files that belong together, and sessions that another one depends on."""

import os
import uuid
from pathlib import Path

import pytest

from retain.agents.claude import tool_results
from retain.sessions import policy as policies
from schedules import install, state
from world import P, apply, configure, on_this_system, posix, read_json, retain

RELEASED_POLICY = Path(__file__).parents[1] / "fixtures/v1/claude-code.toml"


def reasons():
    return {kept["session"]: kept["reason"] for kept in retain("plan", "--json").json["kept"]}


def telemetry(claude, id, days):
    path = f"telemetry/1p_failed_events.{id}.{uuid.uuid4()}.json"
    claude.write(path, days=days)
    return path


def test_failed_telemetry_goes_with_its_session(claude):
    old, young = claude.session(40), claude.session(1)
    goes, stays = telemetry(claude, old, days=2), telemetry(claude, young, days=40)
    claude.write("telemetry/other.json", days=40)
    assert {path for path in retain("plan", "--json").paths if path.startswith("telemetry")} == {goes}
    assert retain("explain", stays, "--json").json["rule"] == "failed-telemetry"


def test_a_job_approved_before_a_new_built_in_rule_runs_as_before(claude, archive, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(policies, "built_in", lambda: {"claude-code": RELEASED_POLICY})
        install()
    orphan = uuid.uuid4()
    claude.write(f"file-history/{orphan}/a@v1", days=40)
    waiting = {telemetry(claude, id, days=40) for id in (claude.session(40), orphan, uuid.uuid4())}
    retain("schedule", "run")
    assert (set(claude.contents()), state()) == (waiting, "needs-approval")
    assert "failed-telemetry now also names" in install().out
    retain("schedule", "run")
    assert (claude.contents(), state()) == ({}, "working")


def test_a_plan_saved_before_a_new_built_in_rule_moves_what_it_lists(claude, archive, home, monkeypatch):
    orphan = uuid.uuid4()
    claude.write(f"{P}/{orphan}/tool-results/a.txt", days=40)
    waiting = {telemetry(claude, id, days=40) for id in (claude.session(40), orphan)}
    with monkeypatch.context() as patch:
        patch.setattr(policies, "built_in", lambda: {"claude-code": RELEASED_POLICY})
        retain("plan", "--out", home / "plan.json")
    apply(home / "plan.json")
    assert set(claude.contents()) == waiting


def test_files_with_no_transcript_are_selected_or_kept_as_one(claude, archive):
    id = str(uuid.uuid4())
    claude.write(f"{P}/{id}/tool-results/old.txt", days=40)
    claude.write(f"file-history/{id}/old@v1", days=40)
    claude.write(f"{P}/{id}/tool-results/newer.txt", days=5)
    before = claude.contents()
    assert (retain("plan", "--json").paths, reasons()) == (set(), {id: "recent"})
    (record,) = read_json(apply("--older-than", "2d"))["sessions"]
    assert (record["id"], record["size"], claude.contents()) == (id, 3, {})
    retain("undo", "--yes", "--no-touch")
    assert claude.contents() == before


@pytest.mark.parametrize("rule", ["debug-logs", "todos"])
def test_one_short_window_does_not_take_the_other_files_of_an_id(claude, rule):
    id = uuid.uuid4()
    configure(f'[rules.{rule}]\nolder_than = "1d"')
    claude.write(f"debug/{id}.txt", days=5)
    claude.write(f"todos/{id}.json", days=5)
    assert retain("plan", "--json").paths == set()


@pytest.mark.parametrize("link", [pytest.param(os.symlink, marks=posix), os.link])
@pytest.mark.parametrize("same_name", [True, False])
def test_a_transcript_that_is_linked_into_a_second_project_stays(claude, archive, link, same_name):
    shared, other = claude.session(40), claude.session(40)
    second = claude / f"projects/-work-other/{shared if same_name else uuid.uuid4()}.jsonl"
    second.parent.mkdir()
    link(claude / P / f"{shared}.jsonl", second)
    planned = retain("plan", "--json")
    assert (planned.sessions, reasons()[shared]) == ({other}, "linked")
    assert shared in {file["session"] for file in planned.json["copies"]}
    assert "linked into a second project" in retain("plan").out
    apply()
    assert b"hello" in second.read_bytes()
    second.unlink()
    assert retain("plan", "--json").sessions == {shared}


def test_a_backup_made_of_hard_links_keeps_no_session(claude, home):
    id = claude.session(40)
    os.link(claude / P / f"{id}.jsonl", home / "backup.jsonl")
    assert retain("plan", "--json").sessions == {id}


@pytest.mark.parametrize("spelling", ["/home/ann/.claude/projects/-app/{}/tool-results/out.txt",
                                      r"C:\Users\ann\.claude\projects\C--app\{}\tool-results\out.txt"])  # fmt: skip
def test_a_session_stays_while_a_young_fork_names_its_tool_results(claude, archive, home, spelling):
    parent, other = claude.session(40), claude.session(40)
    retain("plan", "--out", home / "plan.json")
    fork = claude.session(3, f"Full output saved to: {spelling.format(parent)}", cwd=on_this_system("/work/other"))
    assert reasons() == {parent: "referenced", fork: "recent"}
    assert retain("plan", "--project", "app", "--json").sessions == {other}
    assert retain("explain", f"{P}/{parent}.jsonl", "--json").json["reason"] == "referenced"
    assert "needed by a fork" in retain("apply", home / "plan.json", "--yes", code=3).out
    assert (claude / P / parent / "tool-results/out.txt").exists()
    assert retain("plan", "--older-than", "1d", "--json").sessions == {parent, fork}


def test_a_session_that_only_printed_a_plan_keeps_no_other(claude):
    old = claude.session(40)
    claude.session(1, retain("plan", "--json").out + retain("plan", "--files").out)
    assert retain("plan", "--json").sessions == {old}


def test_no_transcript_is_searched_unless_tool_results_would_move(claude, monkeypatch):
    searched = []
    monkeypatch.setattr(tool_results, "sessions_named_in", lambda path: searched.append(Path(path).name) or set())
    young = claude.session(1)
    claude.session(40, sidecars=False)
    retain("plan")
    assert searched == []
    claude.session(40)
    retain("plan")
    assert sorted(searched) == sorted([f"{young}.jsonl", "agent-a1.jsonl"])


def test_a_path_is_found_wherever_a_block_ends(claude, monkeypatch):
    monkeypatch.setattr(tool_results, "_BLOCK", 2000)
    path = "/home/ann/.claude/projects/-app/abc/tool-results/out.txt"
    for padding in range(2000 - len(path), 2001):
        assert tool_results.sessions_named_in(claude.write("a.jsonl", "x" * padding + path)) == {"abc"}
