import json
import subprocess
import sys

import pytest

from notes import install_hooks, line, note
from world import ANYWHERE, apply, configure, retain


@pytest.mark.real_hooks
def test_session_start_is_silent_when_all_is_well_and_catches_a_shell_write(memory):
    install_hooks()
    assert memory.hook("SessionStart") == {}
    memory.fill(["a"])
    assert memory.hook("SessionStart") == {}
    memory.write("b.md", note())
    assert "b.md" in memory.hook("SessionStart")["systemMessage"]


def test_session_start_hands_over_the_lines_that_were_cut(memory):
    install_hooks()
    memory.fill([f"n{number}" for number in range(1, 204)])
    answer = memory.hook("SessionStart")
    assert "too long to load whole" in answer["systemMessage"]
    assert answer["hookSpecificOutput"]["additionalContext"].endswith("".join(map(line, ["n201", "n202", "n203"]))[:-1])


def test_a_note_that_two_cut_lines_point_to_is_named_once(memory):
    install_hooks()
    memory.fill(["a", "b"], "#\n" * 200 + line("a") + line("a", "again") + line("b"))
    assert "Pointers that no session sees: a.md, b.md." in memory.told("SessionStart")


def test_session_start_is_silent_about_a_tier_that_is_over_its_budget_but_loads_whole(memory):
    install_hooks()
    memory.fill(["a"])
    retain("memory", "index", "--tiered", "--yes")
    memory.index += "#\n" * 140
    assert memory.findings() == [("tier-over-budget", "MEMORY.md")]
    assert memory.hook("SessionStart") == {}


def test_a_message_is_never_too_long_for_the_client_and_names_come_first(memory):
    install_hooks()
    stems = [f"n{number}" for number in range(400)]
    memory.fill(stems, "".join(line(stem, "😀" * 30) for stem in stems))
    told = memory.told("SessionStart")
    assert len(told.encode("utf-16-le")) <= 20_000
    assert "n399.md" in told


@pytest.mark.real_hooks
def test_session_start_names_a_schedule_that_is_not_working(memory, home, schedulers):
    install_hooks()
    retain("init", "--archive", home / "a", *ANYWHERE, "--yes")
    retain("schedule", "install", "--backend", "schtasks", "--yes")
    assert memory.hook("SessionStart") == {}
    (schedulers / "schtasks.state").write_text("")
    assert "no longer has the job" in memory.hook("SessionStart")["systemMessage"]
    assert memory.hook("SessionStart") == {}


@pytest.mark.real_hooks
def test_after_a_write_the_agent_gets_its_headroom_and_the_broken_names(memory):
    install_hooks()
    memory.fill(["a"])
    memory.write("b.md", note())
    assert "b.md has no pointer" in memory.wrote("b.md")
    memory.index += line("bee")
    told = memory.wrote("MEMORY.md")
    assert "room for about 198 more entries" in told
    assert "Pointers to nothing: bee.md" in told


@pytest.mark.parametrize("path", ["src/main.py", "src/memory/notes.md"])
@pytest.mark.real_hooks
def test_a_file_outside_a_store_gets_no_answer(memory, path):
    install_hooks("--ask")
    for event in ("PreToolUse", "PostToolUse"):
        assert memory.hook(event, tool_input={"file_path": str(memory.project / path)}) == {}


@pytest.mark.real_hooks
def test_ask_before_a_write_also_in_a_store_that_settings_name(memory, home):
    memory.claude.settings(autoMemoryDirectory="~/notes")
    install_hooks("--ask")
    for path in (home / "notes/a.md", memory / "a.md"):
        answer = memory.hook("PreToolUse", tool_input={"file_path": str(path)})
        assert answer["hookSpecificOutput"]["permissionDecision"] == "ask"


@pytest.mark.parametrize("event", ["SessionStart", "PreToolUse", "PostToolUse", "UserPromptSubmit", "--what"])
@pytest.mark.parametrize(
    "data", ["", "[]", '{"tool_input": {"file_path": 5}}', '{"tool_input": {"file_path": "memory/a"}}']
)
def test_no_fault_blocks_a_session(claude, event, data):
    configure("not toml")
    done = subprocess.run([sys.executable, "-m", "retain", "hook", event], input=data, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert set(json.loads(done.stdout or "{}")) <= {"systemMessage", "hookSpecificOutput"}
    assert "permissionDecision" not in done.stdout


def test_after_a_write_the_agent_hears_of_a_dead_link_and_of_an_emptied_note(memory):
    install_hooks()
    memory.fill(["a", "b"])
    memory.write("a.md", note(body="See [it](missing-note.md).\n")), memory.write("b.md", "")
    assert "missing-note" in memory.wrote("a.md")
    assert "It is empty" in memory.wrote("b.md")
    assert "missing-note" not in memory.wrote("b.md")


def test_a_hook_with_nothing_to_mend_does_not_load_the_code_that_edits(memory):
    memory.fill(["a"])
    command = [sys.executable, "-X", "importtime", "-m", "retain", "hook", "PostToolUse", "--mend-index"]
    call = json.dumps({"cwd": str(memory.project), "tool_input": {"file_path": str(memory.path / "a.md")}})
    done = subprocess.run(command, input=call, capture_output=True, text=True)
    assert "The memory index has" in done.stdout
    assert "retain.memory.edit" not in done.stderr


def test_judging_a_schedule_does_not_load_the_code_that_archives(memory, archive):
    retain("schedule", "install", "--backend", "schtasks", "--yes")
    command = [sys.executable, "-X", "importtime", "-m", "retain", "hook", "SessionStart"]
    done = subprocess.run(command, input=json.dumps({"cwd": str(memory.project)}), capture_output=True, text=True)
    assert "retain.schedule.status" in done.stderr
    assert "retain.archive.runs" not in done.stderr


def test_a_write_in_a_store_past_the_limit_is_told_so_with_no_figure_for_the_index(memory):
    install_hooks()
    memory.fill(["a"])
    for number in range(33):
        with (memory.path / f"large{number}.md").open("wb") as file:
            file.truncate(16 * 2**20)
    told = memory.wrote("a.md")
    assert "holds over 50,000 files or 512 MiB" in told
    assert "The memory index has" not in told


def test_the_user_alone_hears_once_of_this_projects_archived_sessions(memory, claude, archive, monkeypatch):
    install_hooks()
    claude.session(40), apply()
    assert memory.hook("SessionStart") == {}
    for days in (40, 50, 60):
        claude.session(days, cwd=str(memory.project))
    apply()
    with monkeypatch.context() as headless:
        headless.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
        assert memory.hook("SessionStart") == {}
    told = "retain: This project has 2 archived sessions. To go on with one: retain resume"
    assert memory.hook("SessionStart") == {"systemMessage": told}
    claude.session(70, cwd=str(memory.project)), apply()
    assert memory.hook("SessionStart") == {}
