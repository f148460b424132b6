"""What version 1 of each format stored must open, whole, in every later release. Never regenerate these fixtures."""

import shutil
from pathlib import Path

import pytest

from notes import line
from retain import state
from retain.schedule import run_log
from retain.system import own_folders
from retain.workflows.schedule import installed
from retain.workflows.steps import saved_plans
from world import read_json, retain

V1 = Path(__file__).parent / "fixtures/v1"


@pytest.fixture
def old_archive(home):
    return shutil.copytree(V1 / "archive", home / "old")


def placed(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(V1 / name, folder))


def test_an_archive(claude, old_archive):
    assert retain("archive", "verify", "--archive", old_archive, "--json").json["files"] == 6
    assert len(retain("archive", "search", "session", "--archive", old_archive, "--json").json["results"]) == 3
    for manifest in old_archive.glob("runs/*/manifest.json"):
        retain("undo", manifest, "--yes")
    assert len(claude.contents()) == 6


def test_the_journal_of_a_run_that_was_killed(claude, old_archive):
    manifest = min(old_archive.glob("runs/*/manifest.json"))
    manifest.write_bytes(manifest.read_bytes().replace(b'"complete"', b'"running"'))
    assert retain("undo", manifest, "--yes", "--json").json["restored"] == 4


def test_a_history(claude, old_archive):
    store = claude / "projects/-work-app/memory"
    retain("memory", "restore", "--from", old_archive, "--store", store, "--yes")
    assert (store / "MEMORY.md").read_bytes() == (line("deploy-traps") + line("tone")).encode()
    assert len(claude.contents()) == 3


def test_a_plan():
    assert len(saved_plans.load(V1 / "plan.json").files) == 4


def test_a_configuration(claude):
    path = placed("config.toml", own_folders.config_dir())
    path.write_text(path.read_text().replace("/home/user", "~"))
    assert retain("explain", "telemetry/a", "--json").json["rule"] == "telemetry"
    assert retain("memory", "check", "--json").json["stores"][0]["index"]["max_lines"] == 150


def test_the_state_and_the_schedule():
    for name in ("state.json", "schedule.json", "schedule-runs.json"):
        placed(name, own_folders.data_dir())
    assert len(state.load().folders["/home/user/.claude"].pins) == 1
    assert installed.load().approval.scope.policy.projects["thesis"].older_than == "forever"
    assert [record.outcome for record in run_log.records()] == ["moved"]


def test_a_later_version_is_refused_by_name(claude, old_archive):
    manifest = min(old_archive.glob("runs/*/manifest.json"))
    assert read_json(manifest)["version"] == 1
    manifest.write_bytes(manifest.read_bytes().replace(b'"version": 1', b'"version": 2', 1))
    assert "Upgrade retain" in retain("undo", manifest, "--yes", code=1).err
