import difflib
import random

import pytest

from histories import snapshot
from notes import note
from world import retain


def diff(*words):
    return retain("memory", "diff", "--json", *words).json


def test_the_latest_change_is_shown_whether_or_not_a_snapshot_has_it(memory):
    memory.fill(["a", "b"])
    first = snapshot()
    memory.write("a.md", note(body="Something new.\n"))
    assert "-All about a.\n+Something new." in diff()["diff"]
    snapshot()
    memory.write("b.md", note(body="Newer still.\n"))
    assert diff()["changed"] == ["b.md"]
    assert diff("a")["changed"] == ["a.md"]
    assert diff("--since", first)["changed"] == ["a.md", "b.md"]


@pytest.mark.parametrize("command", ["diff", "log", "restore"])
def test_a_note_that_was_retired_before_the_history_began_gets_an_answer(memory, command):
    memory.fill(["a"])
    memory.write("retired/old.md", note(body="Long ago.\n"))
    snapshot()
    answer = retain("memory", command, "old", code=None)
    assert "old.md" in answer.out + answer.err


def diff_between(memory, old, new):
    memory.write("a.md", "".join(f"{line}\n" for line in old))
    snapshot()
    memory.write("a.md", "".join(f"{line}\n" for line in new))
    return diff("a")["diff"].splitlines()


def test_the_diff_of_a_short_note_is_a_unified_diff(memory):
    memory.fill(["a"])
    dice = random.Random(0)
    for old_length, new_length in [(0, 1), (1, 0), (3, 4), (12, 9), (30, 30)]:
        old, new = (dice.choices("abcdefg", k=length) for length in (old_length, new_length))
        assert diff_between(memory, old, new) == list(difflib.unified_diff(old, new, "a.md", "a.md", n=1, lineterm=""))


@pytest.mark.parametrize("moved_from", [0, 1500, 2000, 2999])
def test_the_diff_of_a_long_note_has_only_the_lines_that_changed(memory, moved_from):
    memory.fill(["a"])
    old = [f"line {number}" for number in range(3000)]
    removed = old[1::4]
    new = [line for number, line in enumerate(old) if number % 4 != 1 and number != moved_from]
    new.insert(700, old[moved_from])
    changes = [line for line in diff_between(memory, old, new)[2:] if line.startswith(("-", "+"))]
    expected = [f"-{line}" for line in removed] + [f"-{old[moved_from]}", f"+{old[moved_from]}"]
    assert sorted(changes) == sorted(expected)


def test_a_time_before_the_first_snapshot_gives_all_of_the_history(memory):
    memory.fill(["a"]), retain("memory", "snapshot")
    assert retain("memory", "diff", "--since", "2d", "--json").json["added"] == ["MEMORY.md", "a.md"]
