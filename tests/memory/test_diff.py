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
    assert diff("--from", first)["changed"] == ["a.md", "b.md"]


@pytest.mark.parametrize("command", ["diff", "log", "restore"])
def test_a_note_that_was_retired_before_the_history_began_gets_an_answer(memory, command):
    memory.fill(["a"])
    memory.write("retired/old.md", note(body="Long ago.\n"))
    snapshot()
    answer = retain("memory", command, "old", code=None)
    assert "old.md" in answer.out + answer.err
