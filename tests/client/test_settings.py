"""The client reads its settings as retain says that it does."""

import json
import subprocess
import sys
import time

import pytest
from client.harness import Sandbox, needs_client

from world import Claude, P, read_json

pytestmark = needs_client

DAYS, DESKTOP_DAYS = "cleanupPeriodDays", "desktopSessionCleanupPeriodDays"
USER, LOCAL = "home/.claude/settings.json", "project/.claude/settings.local.json"
MANAGED, DROP_IN = "managed/managed-settings.json", "managed/managed-settings.d/10-short.json"


def add_settings(sandbox, name, values):
    file = sandbox.root / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps((read_json(file) if file.exists() else {}) | values))


def hooks_verdict(sandbox):
    return json.loads(sandbox.retain("hooks", "status", "--json").stdout)


@pytest.mark.parametrize(
    ("files", "start", "days", "desktop_days"),
    [
        ({LOCAL: {DAYS: 5}}, "project/sub", 5, None),
        ({LOCAL: {DAYS: 5}}, "tree", 5, None),
        ({LOCAL: {DAYS: 5}, MANAGED: {DAYS: 7, "model": 5}}, "project", 7, 7),
        ({MANAGED: {DAYS: 5}, DROP_IN: {DAYS: 7}}, "project", 7, 7),
        ({USER: {DAYS: 7, DESKTOP_DAYS: 20}}, "project", 7, 20),
    ],
)
def test_the_sweep_takes_what_status_forecasts(tmp_path, files, start, days, desktop_days):
    sandbox = Sandbox(tmp_path)
    for words in ("init", "commit --allow-empty -m first", "worktree add ../tree"):
        git = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.org", *words.split()]
        subprocess.run(git, cwd=sandbox.project, env=sandbox.variables, check=True, capture_output=True)
    sandbox.project = sandbox.root / start
    sandbox.project.mkdir(exist_ok=True)
    for name, values in {USER: {DAYS: 3650}, **files}.items():
        add_settings(sandbox, name, values)
    claude, ages = Claude(sandbox.claude_dir), (4, 6, 10, 50)
    ordinary = {age: claude.session(age) for age in ages}
    desktop = {age: claude.session(age, entrypoint="claude-desktop") for age in ages}

    sandbox.claude("hi", script=[sandbox.after_the_sweep])

    def gone(sessions):
        return [age for age, id in sessions.items() if not (claude / f"{P}/{id}.jsonl").exists()]

    forecast = json.loads(sandbox.retain("status", "--json").stdout)["client_sweep"]
    assert (forecast["days"], forecast["desktop_days"]) == (days, desktop_days)
    assert gone(ordinary) == [age for age in ages if age > days]
    assert gone(desktop) == [age for age in ages if desktop_days and age > desktop_days]


@pytest.mark.parametrize(
    ("name", "values", "named"),
    [
        (USER, {"model": 5}, "model is 5"),
        (USER, {DAYS: 3650.5}, "3650.5"),
        (USER, {"permissions": {"defaultMode": "nonsense"}}, "No hook ran in the last session"),
        (LOCAL, {"disableAllHooks": True}, "disableAllHooks"),
        (MANAGED, {"allowManagedHooksOnly": True}, "allowManagedHooksOnly"),
    ],
)
def test_hooks_that_the_client_does_not_run_are_reported_until_it_does(tmp_path, name, values, named):
    sandbox = Sandbox(tmp_path)
    sandbox.retain("hooks", "install", "--yes")
    add_settings(sandbox, name, {})
    sound = (sandbox.root / name).read_bytes()
    add_settings(sandbox, name, values)
    assert sandbox.claude("hi").code == 0
    assert read_json(sandbox.root / "retain-data/hook-traces.json")["traces"] == {}
    verdict = hooks_verdict(sandbox)
    assert verdict["ok"] is False
    assert named in verdict["why"]

    time.sleep(0.1)  # a file's clock is coarser than a transcript's
    (sandbox.root / name).write_bytes(sound)
    assert hooks_verdict(sandbox)["ok"] is None
    sandbox.claude("hi")
    assert hooks_verdict(sandbox)["ok"] is True


def test_the_client_runs_a_command_with_quotes_inside_its_paths(tmp_path):
    sandbox = Sandbox(tmp_path / "John Doe's $5")
    python = sandbox.root / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o700)
    install = f"import sys; from retain.__main__ import main; sys.executable = {str(python)!r}; main()"
    subprocess.run([sys.executable, "-c", install, "hooks", "install", "--yes"], env=sandbox.variables, check=True)
    (hook,) = read_json(sandbox.root / USER)["hooks"]["SessionStart"][0]["hooks"]
    assert hook["command"].split(" -P ")[0].endswith("""/"John Doe's "'$'"5"/python""")
    sandbox.claude("hi")
    assert hooks_verdict(sandbox)["ok"] is True
