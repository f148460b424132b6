"""What retain has archived and brought back, the real Codex resumes."""

import json
import time
from pathlib import Path

import pytest
from other_clients import ANSWER, Codex, needs, serving

from retain.agents.codex import live
from world import contents

pytestmark = needs("RETAIN_TEST_CODEX")
PINNED = "01984de2-8f74-7c91-a3b2-5c5e937cf318"


@pytest.fixture
def codex(tmp_path):
    client = Codex(tmp_path / "sandbox")
    with serving(client.answer) as url:
        client.configure(url)
        yield client


def a_second_later():
    """A cutoff is in whole seconds."""
    time.sleep(1.1)


def databases(codex):
    return {path: file for path, file in contents(codex.root).items() if ".sqlite" in path}


def test_a_session_is_archived_found_shown_and_resumed(codex):
    id = codex.new("osprey RUN")
    a_second_later()
    before = databases(codex)
    assert codex.archive_all("codex")["moved_files"] == 1
    assert databases(codex) == before
    assert codex.ask("resume", id, "again").returncode == 1
    (result,) = codex.retain("search", "plover42")["results"]
    assert (result["session"], result["agent"], result["where"]) == (id, "codex", "archive")
    shown = codex.retain("show", id)
    assert [message["kind"] for message in shown["messages"]] == ["user", "tool", "output", "agent"]
    assert (shown["title"], shown["cwd"], shown["commands"]) == (
        "osprey RUN",
        str(codex.project),
        ["echo plover$((6*7))"],
    )
    assert shown["resume"][-1].endswith(f"codex resume {id}")
    codex.retain("undo", "--agent", "codex", "--yes")
    assert codex.ask("resume", id, "again").returncode == 0
    assert all(text in codex.sent for text in ("osprey", "plover42", ANSWER))


def test_a_fork_keeps_its_parent_and_brings_it_back(codex):
    parent = codex.new("osprey")
    fork = codex.new("fork", parent, "gannet")
    a_second_later()
    codex.retain("pin", fork)
    assert codex.archive_all("codex")["moved_files"] == 0
    codex.retain("unpin", fork)
    assert codex.archive_all("codex")["moved_files"] == 2
    codex.retain("archive", "restore", fork, "--yes")
    assert codex.ask("resume", fork, "again").returncode == 0
    assert "osprey" in codex.sent and "gannet" in codex.sent


def test_a_session_and_its_subagent_stay_and_come_back_together(codex):
    parent = codex.new("osprey SPAWN")
    (subagent,) = codex.threads() - {parent}
    a_second_later()
    codex.retain("pin", parent)
    assert codex.archive_all("codex")["moved_files"] == 0
    codex.retain("unpin", parent)
    assert codex.archive_all("codex")["moved_files"] == 2
    assert codex.retain("show", subagent)["title"] == "Subagent: count the curlews"
    codex.retain("archive", "restore", parent, "--yes")
    assert codex.threads() == {parent, subagent}
    assert codex.ask("resume", parent, "again").returncode == 0
    assert "osprey" in codex.sent and "curlews" in codex.sent


def test_an_open_session_stays(codex):
    with codex.start("exec", "--skip-git-repo-check", "--json", "WAIT") as child:
        try:
            assert codex.is_waiting.wait(30)
            a_second_later()
            plan = codex.retain("plan", "--agent", "codex", "--older-than", "0h", "--keep-last", "0")
            assert (plan["files"], [kept["reason"] for kept in plan["kept"]]) == ([], ["live"])
        finally:
            codex.go_on.set()
        child.communicate()
    a_second_later()
    assert codex.archive_all("codex")["moved_files"] == 1


def test_the_lock_of_a_move_keeps_codex_out(codex):
    id = codex.new("osprey")
    with live.locks_taken(codex.root, id) as is_locked:
        refused = codex.ask("resume", id, "again")
    assert is_locked and "active writer" in refused.stderr + refused.stdout
    assert codex.ask("resume", id, "again").returncode == 0


def test_a_thread_that_is_pinned_in_codex_stays(codex):
    pinned, other = codex.new("osprey"), codex.new("gannet")
    a_second_later()
    plan = ("plan", "--agent", "codex", "--older-than", "0h", "--keep-last", "0")
    with codex.server() as call:
        call("thread/section/move", threadId=pinned, sectionId=PINNED)
        assert [file["session"] for file in codex.retain(*plan)["files"]] == [other]
    assert [file["session"] for file in codex.retain(*plan)["files"]] == [other]


def test_a_thread_in_the_archive_of_codex_gets_the_commands_that_resume_it(codex):
    id = codex.new("osprey")
    assert codex.run("archive", id).returncode == 0
    a_second_later()
    assert codex.archive_all("codex")["moved_files"] == 1
    command = codex.retain("archive", "restore", id, "--yes")["resume_command"]
    assert command.endswith(f"codex unarchive {id}\n  codex resume {id}")
    assert codex.run("unarchive", id).returncode == 0
    assert codex.ask("resume", id, "again").returncode == 0
    assert "osprey" in codex.sent


def test_context_names_the_lines_that_codex_cuts(codex):
    codex.configure(codex.url, "memories = true")
    (codex.root / "memories").mkdir()
    files = {"rule": codex.project / "AGENTS.md", "fact": codex.root / "memories/memory_summary.md"}
    for word, path in files.items():
        path.write_text(
            "v1\n" + "".join(f"{word}-{number:05}-{'x' * 80}-{word}-{number:05}-end\n" for number in range(2, 601))
        )
    findings = codex.retain("context", codex.project, "--agent", "codex")["findings"]
    codex.new("osprey")
    turn = next(json.dumps(request) for request in codex.requests if "osprey" in json.dumps(request))
    for word, path in files.items():
        (finding,) = (each for each in findings if Path(each["subject"]) == path)
        cut = [
            number for number in range(2, 601) if f"{word}-{number:05}-{'x' * 80}-{word}-{number:05}-end" not in turn
        ]
        assert finding["message"].startswith(f"Lines {cut[0]} to {cut[-1]} ")
