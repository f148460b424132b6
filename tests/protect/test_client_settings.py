"""retain reads the client's settings as the client does. `client/test_settings.py` holds the client to the same."""

import json
import os
import sys

import pytest

from notes import Memory, install_hooks, note
from retain.agents.claude import settings_places
from world import ANYWHERE, Keyboard, configure, posix, read_json, retain

DAYS, DESKTOP_DAYS = "cleanupPeriodDays", "desktopSessionCleanupPeriodDays"
USER, SHARED, LOCAL = ".claude/settings.json", "app/.claude/settings.json", "app/.claude/settings.local.json"
MANAGED, DROP_INS = "managed/managed-settings.json", "managed/managed-settings.d"


@pytest.fixture
def put(claude, home):
    """Writes settings. `app` is a repository, with a subfolder and a linked worktree."""

    def put(name, values):
        return claude.write(f"../{name}", values if isinstance(values, str) else json.dumps(values)).resolve()

    put("app/sub/file", "x")
    put("app/.git/worktrees/tree/commondir", "../..\n")
    put("tree/.git", f"gitdir: {home / 'app/.git/worktrees/tree'}\n")
    return put


def sweep():
    return retain("status", "--json").json["client_sweep"]


@pytest.mark.parametrize(
    ("files", "cwd", "days", "source"),
    [
        pytest.param({LOCAL: 5}, "app/sub", 5, LOCAL, marks=posix),
        pytest.param({LOCAL: 5}, "tree", 5, LOCAL, marks=posix),
        pytest.param({LOCAL: 9, "app/sub/.claude/settings.local.json": 7}, "app/sub", 9, LOCAL, marks=posix),
        ({SHARED: 5}, "app/sub", 3650, USER),
        ({SHARED: 5, LOCAL: 400}, "app", 400, LOCAL),
        ({SHARED: 7.0}, "app", 7, SHARED),
        ({SHARED: 7.5}, "app", 3650, USER),
        ({SHARED: 5, MANAGED: 7}, "app", 7, MANAGED),
        ({USER: 3650.5, MANAGED: 7}, "app", 7, MANAGED),
        ({MANAGED: 7.5}, "app", 3650, USER),
        ({MANAGED: 5, f"{DROP_INS}/1.json": 6, f"{DROP_INS}/2.json": 7}, "app", 7, f"{DROP_INS}/2.json"),
        ({f"{DROP_INS}/.1.json": 5, f"{DROP_INS}/2.json.old": 5}, "app", 3650, USER),
    ],
)
def test_the_period_is_the_one_that_the_client_uses(claude, home, put, files, cwd, days, source):
    claude.session(1, cwd=str(home / cwd))
    for name, value in {USER: 3650, **files}.items():
        put(name, {DAYS: value})
    found = sweep()
    assert (found["days"], found["source"]) == (days, str(home / source))
    assert (found["managed"], found["by_project"]) == (source.startswith("managed"), source.startswith("app"))


def test_the_git_root_does_not_count_on_windows_or_in_the_home_folder(home, put, monkeypatch):
    put(".git/HEAD", "")
    assert len(settings_places.of_project(str(home / "notes"))) == 2
    monkeypatch.setattr(sys, "platform", "win32")
    assert len(settings_places.of_project(str(home / "app/sub"))) == 2


@pytest.mark.parametrize(
    ("system", "folder"),
    [
        ("linux", "/etc/claude-code"),
        ("darwin", "/Library/Application Support/ClaudeCode"),
        ("win32", "C:\\Program Files\\ClaudeCode"),
    ],
)
def test_each_system_has_its_managed_folder(monkeypatch, system, folder):
    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", lambda _: [])  # the real folder is not looked at
        patch.delenv(settings_places.MANAGED_VARIABLE)
        patch.setattr(sys, "platform", system)
        assert settings_places.managed() == [os.path.join(folder, "managed-settings.json")]


@pytest.mark.parametrize("values", [{DAYS: 3650.5}, {DAYS: None}, {DAYS: 3650, "model": 5}, {DESKTOP_DAYS: -1}])
def test_a_wrong_value_costs_the_whole_file_with_its_hooks(claude, values):
    install_hooks()
    claude.settings(**read_json(claude / "settings.json"), **values)
    assert sweep() is None
    found = retain("hooks", "status", "--json", code=1).json
    assert found["ok"] is False
    assert f"{list(values)[-1]} is " in found["why"]


def test_an_ignored_file_that_names_no_period_leaves_the_default(claude):
    claude.settings(model=5)
    assert sweep()["days"] == 30


def test_client_days_mends_a_fraction_and_names_another_wrong_value(claude):
    claude.settings(cleanupPeriodDays=3650.5, model=5)
    assert "model is 5" in retain("init", "--client-days", "3650", "--yes").out
    assert read_json(claude / "settings.json")[DAYS] == 3650


@pytest.mark.parametrize(
    ("files", "taken"),
    [
        ({USER: {DAYS: 7}}, 0),
        ({USER: {DAYS: 7, DESKTOP_DAYS: 0}}, 0),
        ({USER: {DAYS: 7, DESKTOP_DAYS: 150}}, 1),
        ({USER: {DAYS: 150, DESKTOP_DAYS: 7}}, 1),
        ({USER: {DAYS: 7}, LOCAL: {DESKTOP_DAYS: 7}}, 0),
        ({USER: {DESKTOP_DAYS: 3650}, MANAGED: {DAYS: 7}}, 2),
    ],
)
def test_the_desktop_apps_transcripts_follow_their_own_rule(claude, home, put, files, taken):
    for age in (10, 50):
        claude.session(age, cwd=str(home / "app"), entrypoint="claude-desktop")
    for name, values in files.items():
        put(name, values)
    assert sweep()["sessions"] == taken


@pytest.mark.parametrize(("entrypoint", "is_warned"), [("cli", True), ("claude-desktop", False)])
def test_undo_warns_only_of_a_transcript_that_the_sweep_takes(claude, archive, entrypoint, is_warned):
    claude.session(40, sidecars=False, entrypoint=entrypoint)
    configure("keep_desktop_sessions = false"), retain("apply", "--yes")
    assert ("next sweep" in retain("undo", "--no-touch", "--yes").out) == is_warned


def test_no_advice_raises_a_managed_period(claude, home, put):
    managed = put(MANAGED, {DAYS: 7})
    claude.session(1)
    for command in ("plan", "status"):
        told = retain(command).out
        assert str(managed) in told
        assert "--client-days" not in told
    assert "overrides yours" in retain("init", "--client-days", "3650", "--yes").out
    claude.settings()
    told = retain("init", "--archive", home / "a", *ANYWHERE, stdin=Keyboard("y\n" * 5)).out
    assert "--client-days" not in told
    assert DAYS not in read_json(claude / "settings.json")


@pytest.mark.parametrize("key", ["allowManagedHooksOnly", "disableAllHooks"])
def test_a_policy_that_forbids_the_hooks_is_named(put, key):
    managed = put(MANAGED, {key: True, "model": 5})
    assert key in install_hooks().out
    found = retain("hooks", "status", "--json", code=1).json
    assert (found["ok"], len(found["warnings"])) == (False, 1)
    assert str(managed) in found["why"]


@posix
def test_the_hooks_at_the_git_root_are_found_from_a_subfolder(home, put, monkeypatch):
    monkeypatch.chdir(home / "app")
    install_hooks("--here")
    monkeypatch.chdir(home / "app/sub")
    assert install_hooks("--here", "--json").json["changed"] is False
    assert retain("hooks", "remove", "--here", "--yes", "--json").json["file"] == str(home / LOCAL)


@pytest.mark.parametrize("file", [pytest.param(LOCAL, marks=posix), f"{DROP_INS}/1.json"])
def test_the_hooks_follow_a_store_that_these_settings_name(claude, home, put, file):
    session = Memory(claude, home / "tree")
    install_hooks("--recall")
    put("kept/kafka.md", note("Kafka consumer lag traps", body="Kafka consumer lag grows after a rebalance.\n"))
    for other in range(8):
        put(f"kept/other{other}.md", note(f"Topic {other}", body="Something else.\n"))
    question = "why does the kafka consumer lag grow after a rebalance"
    assert session.told("UserPromptSubmit", prompt=question) == ""
    put(file, {"autoMemoryDirectory": str(home / "kept")})
    assert "kafka.md" in session.told("UserPromptSubmit", prompt=question)
    assert "kafka.md" in session.told("PostToolUse", tool_input={"file_path": str(home / "kept/kafka.md")})
