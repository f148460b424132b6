import gc
import os
import shutil
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

import fake_schedulers
import local_rclone
import pytest
from hypothesis import HealthCheck, Phase, settings

from notes import Memory
from other_agents import Codex, Gemini
from retain.base import units
from setups import Drives
from world import ANYWHERE, Claude, environment, retain

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=300, phases=[Phase.generate])
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=5000, deadline=5000)
settings.load_profile(os.environ.get("RETAIN_TEST_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test can reach the real Claude folder, managed settings, configuration or session bus."""
    home = tmp_path.resolve() / "home"
    home.mkdir()
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "DBUS", "RCLONE"))]:
        monkeypatch.delenv(name)
    for name, value in environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)
    return home


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage would go through all that pytest has loaded
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """No power is cut in this process. The tests of syncs and kills run the command in one of its own."""
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(autouse=True)
def schedulers(tmp_path, monkeypatch):
    folder = tmp_path / "schedulers"
    fake_schedulers.write(folder)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


@pytest.fixture
def quick_rclone(request, monkeypatch):
    """The stand-in, unless the test is marked `real_rclone`, or the profile is `long`."""
    if not request.node.get_closest_marker("real_rclone") and os.environ.get("RETAIN_TEST_PROFILE") != "long":
        monkeypatch.setattr(subprocess, "run", local_rclone.run)


@pytest.fixture
def claude(home):
    return Claude(home / ".claude")


@pytest.fixture
def codex(home):
    return Codex(home / ".codex")


@pytest.fixture
def gemini(home):
    return Gemini(home / ".gemini")


@pytest.fixture
def archive(claude, home):
    """A configured archive."""
    retain("init", "--archive", home / "archive", *ANYWHERE, "--yes")
    return home / "archive"


@pytest.fixture
def drives(home, monkeypatch):
    return Drives(home.parent, monkeypatch)


@pytest.fixture
def ram_disk(home):
    place = os.path.abspath(os.environ.get("RETAIN_TEST_RAM_DISK", "/dev/shm"))
    if not os.access(place, os.W_OK) or os.stat(place).st_dev == home.stat().st_dev:
        pytest.skip("needs a second volume at /dev/shm, or at RETAIN_TEST_RAM_DISK")
    folder = tempfile.mkdtemp(dir=place)
    yield Path(folder)
    shutil.rmtree(folder)


@pytest.fixture
def memory(claude, home, monkeypatch):
    (home / "app").mkdir()
    monkeypatch.chdir(home / "app")
    return Memory(claude, home / "app")


@pytest.fixture
def wait(monkeypatch):
    def wait(days):
        later = units.now() + timedelta(days=days)
        monkeypatch.setattr(units, "now", lambda: later)

    return wait
