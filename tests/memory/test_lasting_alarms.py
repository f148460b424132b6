"""Who hears of a loss and of a lasting condition, how often, and what ends it."""

import json
import shutil
import sys

import pytest

from histories import history, restore, snapshot
from notes import Memory, line, note, prose, run_as_printed
from retain.hooks import events
from world import retain

STEMS = ["alpha", "beta", "gamma", "delta"]


@pytest.fixture
def store(memory):
    for stem in STEMS:
        memory.write(f"{stem}.md", note(body=prose(stem, 5)))
    memory.index = "".join(map(line, STEMS))
    snapshot()
    return memory


def remove(store, stem):
    (store / f"{stem}.md").unlink()
    store.index = store.index.replace(line(stem), "")


def start(memory, *flags):
    """What the user and the agent hear. It runs in this process, so that the test's clock holds."""
    answer = events.answer("SessionStart", {"cwd": str(memory.project), "session_id": "s"}, list(flags))
    return answer.get("systemMessage", ""), answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def wrote(memory, name, *flags):
    call = {"cwd": str(memory.project), "session_id": "s", "tool_input": {"file_path": str(memory / name)}}
    return json.dumps(events.answer("PostToolUse", call, list(flags)))


@pytest.fixture
def in_a_terminal(monkeypatch):
    """What a command says on standard error when its output is a terminal."""
    from retain.cli import app

    exit_code_of = app._exit_code_of

    def then_a_terminal(arguments):
        code = exit_code_of(arguments)
        sys.stdout.isatty = lambda: True
        return code

    def run(*words):
        with monkeypatch.context() as patch:
            patch.setattr(app, "_exit_code_of", then_a_terminal)
            return retain(*words, code=None).err

    return run


@pytest.mark.parametrize("answer", [["restore", "--yes"], ["snapshot", "--accept"]])
def test_a_loss_is_told_first_in_two_lines_at_each_start_until_it_is_answered(store, wait, monkeypatch, answer):
    remove(store, "alpha")
    store.index += line("never-written")
    with monkeypatch.context() as headless:
        headless.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
        start(store)
    for days in (0, 400):
        wait(days)
        for told in start(store):
            first, second, *_ = told.splitlines()
            assert first.startswith("retain: This project's memory lost text. Gone: alpha.md.")
            assert second.startswith("To bring it back: retain memory restore")
    retain("memory", *answer)
    assert "lost text" not in "".join(start(store))


def test_the_pointer_to_a_lost_note_is_not_told_apart_from_the_loss(store):
    (store / "alpha.md").unlink()
    assert len(start(store)[0].splitlines()) == 2


def test_the_agent_hears_of_a_loss_after_its_write(store):
    store.write("alpha.md", note(body=prose("another subject", 5))), remove(store, "beta")
    assert "Gone: beta.md. Cut short or overwritten: alpha.md." in wrote(store, "alpha.md")
    assert "alpha.md" not in wrote(store, "gamma.md")


def test_only_the_user_hears_of_another_projects_loss_and_once(store, home, monkeypatch):
    remove(store, "alpha"), snapshot()
    (home / "other").mkdir()
    other = Memory(store.claude, home / "other")
    with monkeypatch.context() as headless:
        headless.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
        assert start(other) == ("", "")
    for_the_user, for_the_agent = start(other)
    assert ("alpha.md" in for_the_user, for_the_agent) == (True, "")
    assert start(other) == ("", "")


def test_a_full_index_is_one_line_a_day_for_the_user_until_it_is_muted(memory, wait):
    memory.fill([f"n{number}" for number in range(203)])
    for_the_user, for_the_agent = start(memory)
    assert len(for_the_user.splitlines()) == 1
    assert line("n202").strip() in for_the_agent
    assert start(memory) == ("", for_the_agent)
    wait(1.1)
    assert start(memory) == (for_the_user, for_the_agent)
    retain("memory", "check", *for_the_user.split("`")[3].split(), code=None)
    wait(1.1)
    for_the_user, for_the_agent = start(memory)
    assert (for_the_user, line("n202").strip() in for_the_agent) == ("", True)


def test_a_command_that_warns_of_a_loss_does_not_end_with_it_again(memory, claude, archive, in_a_terminal):
    memory.write("a.md", prose("a"))
    retain("memory", "snapshot")
    (memory / "a.md").unlink()
    claude.session(40)
    assert "memory restore" in retain("apply", "--yes").out
    claude.session(40)
    assert in_a_terminal("apply", "--yes") == ""
    assert "memory restore" in in_a_terminal("archive", "list")


def test_a_bare_diff_passes_over_a_snapshot_that_changed_no_file(memory):
    memory.write("a.md", prose("a"))
    retain("memory", "snapshot")
    (memory / "a.md").unlink()
    retain("memory", "snapshot"), retain("memory", "snapshot", "--accept")
    assert retain("memory", "diff", "--json").json["removed"] == ["a.md"]


def test_a_user_without_hooks_hears_on_each_command_in_a_terminal(codex, claude, in_a_terminal):
    rules = codex.write("AGENTS.md", prose("rules"))
    retain("memory", "snapshot")
    assert in_a_terminal("hooks", "status") == ""
    rules.write_text(prose("something else"))
    assert retain("hooks", "status", code=None).err == ""
    for words in (["status"], ["hooks", "status"]):
        (told,) = in_a_terminal(*words).splitlines()
        assert "AGENTS.md" in told
    assert in_a_terminal(*told.partition("To bring it back: retain ")[2].split(), "--yes") == ""
    assert prose("rules") in rules.read_text()


def test_a_project_folder_that_was_removed_is_told_once(store, in_a_terminal):
    shutil.rmtree(store.path.parent), snapshot()
    assert "has lost most of its notes" in in_a_terminal("hooks", "status")
    assert in_a_terminal("hooks", "status") == ""
    assert store.findings("--all") == [("store-emptied", str(store.path))]


def test_instructions_that_go_with_their_project_are_told_once(store, home, monkeypatch):
    (store.project / "CLAUDE.local.md").write_text(prose("rules", 3))
    start(store)
    (home / "other").mkdir(), monkeypatch.chdir(home / "other")
    shutil.rmtree(store.project)
    other = Memory(store.claude, home / "other")
    for_the_user, for_the_agent = start(other)
    assert (for_the_agent, start(other)) == ("", ("", ""))
    assert b"CLAUDE.local.md" in run_as_printed(for_the_user.partition("keeps that: ")[2]).stdout


@pytest.mark.parametrize("whole_store", [False, True])
def test_the_mirror_shows_what_a_new_history_hides(store, archive, whole_store):
    before = store.files()
    retain("schedule", "install", "--backend", "schtasks", "--yes"), retain("schedule", "run")
    away = archive.rename(archive.with_name("away"))
    shutil.rmtree(history())
    shutil.rmtree(store.path) if whole_store else remove(store, "alpha")
    retain("memory", "snapshot")
    assert store.findings() == []
    away.rename(archive)
    assert [rule for rule, _ in store.findings()] == ["store-emptied" if whole_store else "note-vanished"]
    retain("schedule", "run", code=None)
    restore()
    assert (store.files(), store.findings()) == (before, [])


def test_an_alarm_goes_along_when_the_project_moves_and_when_that_is_undone(store, home, monkeypatch):
    before = store.files()
    remove(store, "alpha"), snapshot()
    monkeypatch.chdir(home)  # Windows does not rename the folder that a process is in
    monkeypatch.chdir(store.project.rename(home / "shop"))
    retain("move", store.project, home / "shop", "--yes")
    assert store.findings("--all") == [("note-vanished", "alpha.md")]
    retain("move", "--undo", "--yes")
    monkeypatch.chdir(home)
    monkeypatch.chdir((home / "shop").rename(store.project))
    assert store.findings("--all") == [("note-vanished", "alpha.md")]
    restore()
    assert store.files() == before


@pytest.fixture
def nearly_full(memory):
    memory.fill([f"n{number}" for number in range(170)])
    snapshot()
    return memory


def add(memory, stem):
    memory.write(f"{stem}.md", note(body=f"All about {stem}.\n")), wrote(memory, f"{stem}.md")
    memory.index += line(stem, "in its own words")
    wrote(memory, "MEMORY.md", "--mend-index")


def test_over_80_percent_a_line_that_a_stale_write_dropped_comes_back(nearly_full):
    old_copy = nearly_full.index
    add(nearly_full, "first"), add(nearly_full, "second")
    nearly_full.index = old_copy
    add(nearly_full, "third")
    assert sorted(nearly_full.index.removeprefix(old_copy).splitlines(True)) == [
        line(stem, "in its own words") for stem in ("first", "second", "third")
    ]


def test_over_80_percent_the_trimming_that_the_client_asks_for_stays(nearly_full):
    add(nearly_full, "first")
    trimmed = nearly_full.index = nearly_full.index.replace(line("n3"), "").replace(line("n4"), "")
    wrote(nearly_full, "MEMORY.md", "--mend-index")
    assert nearly_full.index == trimmed


def test_a_stale_write_is_mended_only_as_far_as_there_is_room(nearly_full):
    old_copy = nearly_full.index
    add(nearly_full, "first"), add(nearly_full, "second")
    nearly_full.index = old_copy + "- more\n" * 29
    wrote(nearly_full, "MEMORY.md", "--mend-index")
    assert len(nearly_full.index.splitlines()) == 200
