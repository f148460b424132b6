from histories import log, restore
from notes import line
from world import retain


def test_a_line_that_vanished_among_eight_sessions(memory):
    retain("hooks", "install", "--yes")
    memory.fill(["a", "b", "c"])
    before = memory.files()
    memory.hook("SessionStart")
    memory.index = line("a") + line("c")
    assert "left the index: b.md" in memory.wrote("MEMORY.md", session_id="s-7")
    vanished, _ = log("--pointer", "b")
    assert (vanished["pointers_lost"], vanished["session"]) == (["b.md"], "s-7")
    assert "-- [B](b.md)" in retain("memory", "diff").out
    restore("MEMORY.md")
    assert memory.files() == before
