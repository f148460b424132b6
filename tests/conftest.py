import gc
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import timedelta
from functools import cache
from pathlib import Path

import fake_schedulers
import local_rclone
import pytest
import typer
from hypothesis import HealthCheck, Phase, settings

from notes import Memory, hook_in_this_process
from other_agents import Codex, Gemini
from retain.archive import reserve, trash
from retain.base import fs, units
from setups import Drives, trial_in_this_process
from world import ANYWHERE, LONG, WINDOWS, Claude, environment, retain

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=300, phases=[Phase.generate])
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=5000, deadline=5000)
settings.load_profile(os.environ.get("RETAIN_TEST_PROFILE", "quick"))


RAM_DISK = os.path.abspath(os.environ.get("RETAIN_TEST_RAM_DISK", "/dev/shm"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """No test can reach the real Claude folder, managed settings, configuration or session bus."""
    needs_a_disk = request.node.get_closest_marker("real_disk") or "ram_disk" in request.fixturenames
    if needs_a_disk and tmp_path.is_relative_to(RAM_DISK):
        tmp_path = Path(tempfile.mkdtemp(dir="/var/tmp"))
        request.addfinalizer(lambda: shutil.rmtree(tmp_path))
    home = tmp_path.resolve() / "home"
    home.mkdir()
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "DBUS", "RCLONE"))]:
        monkeypatch.delenv(name)
    for name, value in environment(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GOGC", "800")  # or rclone spends a fifth of a short run on collecting garbage
    monkeypatch.chdir(home)
    return home


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one worker would be left with them at the end."""
    items.sort(key=lambda item: item.name not in ("test_any_sequence_of_steps", "test_on_real_volumes"))


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage would go through all that pytest has loaded
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """No power is cut in this process. The tests of syncs and kills run the command in one of its own."""
    monkeypatch.setattr(os, "fsync", os.fstat)


@pytest.fixture(autouse=True)
def quick_hooks(request, monkeypatch):
    """A hook runs in this process, unless the test is marked `real_hooks`, or the profile is `long`."""
    if not request.node.get_closest_marker("real_hooks") and not LONG and not WINDOWS:
        monkeypatch.setattr(Memory, "run_hook", staticmethod(hook_in_this_process))


@pytest.fixture(autouse=True)
def quick_trials(request, monkeypatch):
    """The set-up's trials start no process, unless the test asks for `real_trials`, or the profile is `long`."""
    if "real_trials" not in request.fixturenames and not LONG:
        for name in ("systemd", "launchd", "schtasks", "cron"):
            monkeypatch.setattr(f"retain.schedule.{name}.started_once", trial_in_this_process)
        monkeypatch.setattr("retain.hooks.trial.run", lambda installed, claude_dir: None)


@pytest.fixture
def real_trials():
    pass


@pytest.fixture(autouse=True)
def small_reserve(request, monkeypatch):
    """Megabytes of random bytes are for the tests that fill a disk, and those that strike at a command's calls."""
    if not request.node.get_closest_marker("real_reserve") and "driver" not in request.fixturenames and not LONG:
        monkeypatch.setattr(reserve, "LEAST", 4096)


@pytest.fixture(autouse=True, scope="session")
def parameters_read_once():
    """Typer would work out a command's parameters from its annotations at each call."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_params_from_function", cache(typer.main.get_params_from_function))
        yield


@pytest.fixture(autouse=True)
def schedulers(tmp_path, monkeypatch):
    folder = tmp_path / "schedulers"
    fake_schedulers.write(folder)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


@pytest.fixture(autouse=sys.platform != "linux")
def system_trash(tmp_path, monkeypatch):
    """Only on Linux does a variable move the trash into a test's home. Elsewhere a folder stands in for it."""

    def send(path):
        os.rename(fs.extended(Path(path)), Path(tempfile.mkdtemp(dir=tmp_path), "trashed"))

    monkeypatch.setattr("send2trash.send2trash", send)
    monkeypatch.setattr(trash, "_bin_capacity", lambda mount: 1024 * fs.MIB)


@pytest.fixture
def quick_rclone(request, monkeypatch):
    """The stand-in, unless the test is marked `real_rclone`, or the profile is `long`."""
    if not request.node.get_closest_marker("real_rclone") and not LONG:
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
    if not os.access(RAM_DISK, os.W_OK) or os.stat(RAM_DISK).st_dev == home.stat().st_dev:
        pytest.skip("needs a second volume at /dev/shm, or at RETAIN_TEST_RAM_DISK")
    folder = tempfile.mkdtemp(dir=RAM_DISK)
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
