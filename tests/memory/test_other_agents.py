"""The instructions and memories of Codex and Gemini CLI get a history and the alarms."""

import os
import shlex
import shutil
from unittest import mock

import pytest

from notes import prose
from other_agents import CODEX, Codex
from schedules import install
from setups import checks
from world import ANYWHERE, WINDOWS, apply, environment, retain

GEMINI = ("--agent", "gemini")
TEXT = prose("kept")


def rules(*words):
    stores = retain("memory", "check", *words, "--json", code=None).json["stores"]
    return [finding["rule"] for store in stores for finding in store["findings"]]


def texts(folder):
    return {path: file[0] for path, file in folder.contents().items()}


@pytest.fixture
def filled(claude, codex, gemini, home):
    for path in ("AGENTS.md", "skills/a/SKILL.md", "memories/MEMORY.md", "memories/memory_summary.md"):
        codex.write(path, prose(path))
    for number in range(5):
        codex.write(f"memories/rollout_summaries/{number}.md", prose(f"summary {number}"))
    codex.write("auth.json", "secret-key"), codex.write("config.toml", "# secret-key")
    (
        gemini.chat(1, project=home / "app"),
        gemini.write("GEMINI.md", TEXT),
        gemini.write("tmp/app/memory/MEMORY.md", TEXT),
    )
    (home / "app").mkdir()


@pytest.mark.parametrize(
    ("agent", "path"),
    [
        ("codex", "AGENTS.md"),
        ("codex", "memories/MEMORY.md"),
        ("gemini", "GEMINI.md"),
        ("gemini", "tmp/app/memory/MEMORY.md"),
    ],
)
@pytest.mark.parametrize("harm", ["deleted", "gutted"])
def test_a_loss_is_reported_and_its_fix_mends_it(filled, home, agent, path, harm):
    file = home / f".{agent}" / path
    before = file.read_bytes()
    retain("memory", "snapshot")
    file.unlink() if harm == "deleted" else file.write_text("# Notes\n")
    assert rules("--all")
    assert "memory" in next(line for line in retain("status").out.splitlines() if line.startswith(f"NO  {agent}"))
    fix = checks("--agent", agent)["memory"]["fix"]
    retain(*(word.strip('"') for word in shlex.split(fix, posix=not WINDOWS)[1:]), "--yes")
    assert file.read_bytes().startswith(before)
    assert rules("--all") == []


def test_the_loss_of_all_memories_raises_the_alarm_and_all_come_back(filled, codex, archive):
    before = texts(codex)
    shutil.rmtree(codex / "memories")
    install()
    assert "lost most of its notes" in retain("schedule", "run").out
    assert rules(*CODEX) == ["store-emptied"]
    retain("memory", "restore", *CODEX, "--yes")
    assert texts(codex) == before


def test_what_codex_prunes_itself_raises_no_alarm(filled, codex):
    retain("memory", "snapshot", *CODEX)
    shutil.rmtree(codex / "memories/rollout_summaries")
    codex.write("memories/MEMORY.md", prose("memories/MEMORY.md") + "- [x](gone.md)\n" * 400)
    assert rules(*CODEX) == []
    retain("memory", "restore", "rollout_summaries/1.md", *CODEX, "--yes")
    assert (codex / "memories/rollout_summaries/1.md").exists()


def test_log_and_diff_take_the_agent_or_the_path_of_its_store(filled, codex, gemini, home, monkeypatch):
    retain("memory", "snapshot")
    codex.write("AGENTS.md", "more\n"), gemini.write("tmp/app/memory/MEMORY.md", TEXT + "\nnew fact\n")
    assert "+more" in retain("memory", "diff", "--instructions", *CODEX).out
    assert "+new fact" in retain("memory", "diff", "--store", gemini / "tmp/app/memory").out
    monkeypatch.chdir(home / "app")
    assert retain("memory", "log", *GEMINI, "--json").json["store"] == str(gemini / "tmp/app/memory")
    first = retain("memory", "log", "--instructions", *CODEX, "--json").json["snapshots"][-1]
    assert sorted(first["added"]) == ["AGENTS.md", "skills/a/SKILL.md"]


def test_an_acceptance_ends_the_alarm(filled, codex):
    retain("memory", "snapshot")
    (codex / "memories/MEMORY.md").unlink()
    retain("memory", "snapshot", "--accept", *CODEX)
    assert rules("--all") == []


@pytest.mark.parametrize("has_claude_code", [True, False])
def test_a_new_machine_gets_the_knowledge_and_the_sessions_of_each(filled, claude, codex, home, has_claude_code):
    claude.write("CLAUDE.md", TEXT) if has_claude_code else claude.root.rmdir()
    id = codex.thread(40)
    retain("init", "--archive", home / "a", *ANYWHERE, "--copy-recent", "--yes")
    apply(*CODEX)
    new = home.parent / "new"
    with mock.patch.dict(os.environ, environment(new)):
        retain("recover", "--from", home / "a", *ANYWHERE, "--yes")
        assert texts(Codex(new / ".codex")).keys() == texts(codex).keys() - {"auth.json", "config.toml"}
        assert (new / ".gemini/tmp/app/memory/MEMORY.md").read_text() == TEXT
        assert (new / ".gemini/tmp/app/.project_root").read_text() == str(new / "app")
        retain("archive", "restore", id, "--yes")
        assert Codex(new / ".codex").in_place() == {id}
        assert (new / ".claude/CLAUDE.md").exists() == has_claude_code


def test_a_store_that_comes_back_says_whose_it_is(filled, gemini, home):
    retain("memory", "snapshot")
    shutil.rmtree(gemini / "tmp")
    retain("memory", "restore", *GEMINI, "--yes")
    assert (gemini / "tmp/app/.project_root").read_text() == str(home / "app")
