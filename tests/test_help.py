"""The way in for a stranger: the help, a bare `retain`, and the next step."""

import io
import time

import pytest

from retain.cli.app import COMMANDS
from retain.cli.ui import progress
from world import on_this_system, retain


def listed(*group):
    lines = retain(*group, "--help").out.partition("Options:")[0].splitlines()
    return [line.split()[0] for line in lines if line.startswith("  ") and "  " in line.strip()]


def test_the_help_lists_every_command_once_and_the_everyday_ones_first():
    assert listed()[:4] == ["init", "status", "search", "show"]
    groups = {words.split()[0] for words in COMMANDS if " " in words}
    shown = [name for name in listed() if name not in groups or name in COMMANDS] + [
        f"{each} {name}" for each in groups for name in listed(each)
    ]
    assert sorted(shown) == sorted(COMMANDS)


@pytest.mark.parametrize(("command", "flag"), [("plan", "--as-of"), ("apply", "--own-windows")])
def test_a_flag_that_has_left_the_help_is_still_known(command, flag):
    assert flag not in retain(*command.split(), "--help").out
    assert "No such option" not in retain(*command.split(), flag, code=None).err


def test_a_bare_retain_points_to_the_set_up_and_then_to_the_status(claude, request):
    assert retain().out.endswith("  retain init\n")
    request.getfixturevalue("archive")
    assert retain().out.endswith("  retain status\n")


def test_status_and_plan_end_with_the_next_step_and_fit_a_screen(claude, request):
    for number in range(30):
        claude.session(40, cwd=on_this_system(f"/work/p{number}")), claude.session(1)
    assert retain("status").out.endswith("  retain init\n")
    request.getfixturevalue("archive")
    for command, start in (("status", "  retain init --"), ("plan", "  retain apply --before ")):
        lines = retain(command).out.splitlines()
        assert lines[-1].startswith(start) and len(lines) <= 28
    assert len(retain(*lines[-1].split()[1:], "--yes", "--json").json["run"]) > 0


@pytest.mark.parametrize("is_long", [False, True])
def test_only_long_work_shows_that_it_goes_on(monkeypatch, is_long):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal), monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE", 0 if is_long else 60)
    with progress.waiting("Pondering"):
        deadline = time.monotonic() + 30
        while is_long and "Pondering" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert ("Pondering" in terminal.getvalue()) == is_long


def test_a_command_without_its_group_is_named_in_full():
    assert "`retain archive restore` or `retain memory restore`" in retain("restore", "0a1b", code=2).err
