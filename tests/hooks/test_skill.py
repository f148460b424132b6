import re
import subprocess

import pytest

from transcripts import Transcript
from world import Keyboard, posix, retain

SKILL = "skills/retain/SKILL.md"


def test_it_comes_only_by_name_and_leaves_with_the_hooks(claude):
    retain("hooks", "install", "--yes")
    assert not (claude / "skills").exists()
    retain("hooks", "install", "--skill", code=1)
    assert retain("hooks", "install", "--skill", "--yes", "--json").json["skill"] == str(claude / SKILL)
    assert retain("hooks", "install", "--json").json["changed"] is False
    assert "allowed-tools" not in (claude / SKILL).read_text()
    assert "permissions" not in (claude / "settings.json").read_text()
    (claude / SKILL).write_bytes((claude / SKILL).read_bytes().replace(b"\n", b"\r\n"))
    retain("hooks", "remove", "--yes")
    assert not (claude / "skills").exists()


def test_no_skill_takes_only_the_skill_and_a_project_has_its_own(memory, claude):
    retain("hooks", "install", "--skill", "--here", "--yes")
    assert [(memory.project / ".claude" / SKILL).exists(), (claude / SKILL).exists()] == [True, False]
    retain("hooks", "install", "--no-skill", "--here", "--yes")
    assert not (memory.project / ".claude" / SKILL).exists()
    assert retain("hooks", "status", "--json").json["installed"]


def test_an_edited_one_is_neither_replaced_nor_removed(claude):
    retain("hooks", "install", "--skill", "--yes")
    edited = (claude / SKILL).read_text().replace("--limit 5", "--limit 3")
    (claude / SKILL).write_text(edited)
    for words in (["install", "--skill"], ["remove"]):
        assert "was edited" in retain("hooks", *words, "--yes").out
        assert (claude / SKILL).read_text() == edited


@posix
def test_its_commands_run_and_keep_to_the_project(memory, claude):
    retain("hooks", "install", "--skill", "--yes")
    mine = Transcript(claude, cwd=str(memory.project)).user("a few words of mine")
    Transcript(claude).user("a few words of another project")
    commands = re.findall(r"```\n +(.*)\n +```", (claude / SKILL).read_text())
    script = "\n".join(commands).replace("SESSION --at N", f"{mine.id} --at 1")
    out = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout
    assert len(commands) == 3
    assert "words of mine" in out
    assert "another project" not in out


@pytest.mark.parametrize("was_there", [False, True])
def test_one_that_is_written_while_the_question_waits_is_not_replaced(claude, monkeypatch, was_there):
    if was_there:
        with monkeypatch.context() as elsewhere:
            elsewhere.setattr("retain.hooks.skill_file._program", lambda: "an-earlier-retain")
            retain("hooks", "install", "--skill", "--yes")
    retain("hooks", "install", "--skill", stdin=Keyboard("y\n", lambda: claude.write(SKILL, "My own.")), code=None)
    assert (claude / SKILL).read_text() == "My own."


def test_one_that_is_edited_while_the_question_waits_is_not_removed(claude):
    retain("hooks", "install", "--skill", "--yes")
    retain("hooks", "remove", stdin=Keyboard("y\n", lambda: claude.write(SKILL, "My own.")), code=None)
    assert (claude / SKILL).read_text() == "My own."
