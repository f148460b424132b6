import os
import subprocess
import sys
from contextlib import suppress

import pytest
from rich.cells import cell_len

from notes import Memory
from retain import __version__
from retain.cli.app import GROUPS
from retain.cli.ui.page import tell
from world import Keyboard, posix, retain


def test_version():
    assert retain("--version").out == f"retain {__version__}\n"


@posix
@pytest.mark.parametrize(
    ("typed", "offered"), [("me", "memory"), ("memory rec", "recall"), ("plan --old", "--older-than")]
)
def test_shell_completion(typed, offered):
    variables = {
        "_RETAIN_COMPLETE": "complete_bash",
        "COMP_WORDS": f"retain {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    done = subprocess.run([sys.executable, "-m", "retain"], env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.split() == [offered]


def test_with_no_claude_folder_the_message_says_what_to_do():
    assert "--claude-dir" in retain("status", code=1).err


@posix
@pytest.mark.parametrize(
    "words", [["status"], ["plan"], ["memory", "check", "--all"], ["archive", "list", "--sessions"]]
)
def test_sixty_projects_fit_80_columns_and_a_pipe_gets_no_escape_codes(claude, archive, home, words):
    for number in range(60):
        project = home / f"clients/日本語/a-project-with-a-rather-long-name-{number}"
        project.mkdir(parents=True)
        Memory(claude, project).fill(["a"])
        claude.session(40 + number % 2 * 40, "a long first prompt " * 9, cwd=str(project), sidecars=False)
    retain("apply", "--older-than", "60d", "--yes")
    assert "\x1b" not in retain(*words).out
    reader, terminal = os.openpty()
    variables = os.environ | {"COLUMNS": "80", "NO_COLOR": "1"}
    with subprocess.Popen([sys.executable, "-m", "retain", *words], stdout=terminal, env=variables):
        os.close(terminal)
        lines = read_all(reader).decode().splitlines()
    # A command to paste is never wrapped, nor is a path.
    prose = [line for line in lines if not line.startswith("  retain ") and str(home) not in line]
    assert max(cell_len(line) for line in prose) <= 80
    assert 10 < len(lines) < 80
    assert not any("\x1b" in line for line in lines)


@pytest.mark.parametrize("columns", range(30, 90, 7))
def test_a_command_in_a_sentence_stays_on_one_line(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    screen, command = Keyboard(""), "`retain memory check --store '/work/日本語 app/memory'`"
    sentence = f"The index is too long to load whole. {command} says what to do about that."
    tell(sentence, stream=screen)
    lines = screen.getvalue().splitlines()
    assert len(lines) > 1 and " ".join(lines) == sentence
    assert any(command in line for line in lines)


def read_all(descriptor):
    data = b""
    with open(descriptor, "rb", buffering=0) as file, suppress(OSError):  # Linux ends a terminal with EIO
        while chunk := file.read(4096):
            data += chunk
    return data


@pytest.mark.parametrize("group", GROUPS)
def test_no_summary_of_a_command_is_cut_short(group):
    assert "..." not in retain(*group.split(), "--help").out.partition("Commands:")[2]
