from histories import log, restore, snapshot
from notes import line, note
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


INDEXES = [
    "- [A](a-note.md) — a cue\n",
    "- a-note — a cue\n",
    "- [[A Note]]\n",
    "- [A](a%2Dnote.md)\n",
    "- a-*.md\n",
    "- [B](b.md) — see a-note.md\n",
    "- [[the alias]]\n",
    "```\n- [A](a-note.md)\n```\n",
    "- [A](a-note-2.md)\n",
    "- [B](b.md)\n",
    "",
]


def test_the_log_of_a_pointer_has_each_step_at_which_the_whole_log_names_it(memory):
    memory.fill(["a-note-2", "b"])
    memory.write("a-note.md", note(name="the alias"))
    for index in INDEXES:
        for text in (index, "- [B](b.md)\n", "# Title\n" + index):
            memory.index = text
            snapshot()
    expected = [step for step in log() if "a-note.md" in step["pointers_gained"] + step["pointers_lost"]]
    assert len(expected) > len(INDEXES)
    assert log("--pointer", "a-note") == expected
