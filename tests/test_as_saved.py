"""Files as people save them give the clean result, or a message that names the cause."""

import os
import subprocess
import sys

import pytest

from notes import line, note
from world import P, configure, linux, message, retain

SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n\n" + text + "\n\n",
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("way", SAVED)
def test_each_kind_of_file(memory, claude, way):
    saved = SAVED[way]
    memory.write("a.md", saved(note(review_due="2020-01-01")))
    memory.index = saved(line("a") + line("gone"))
    claude.write("settings.json", saved('{\n"cleanupPeriodDays": 20\n}\n'))
    claude.write(f"{P}/0a1b2c3d-0000-4000-8000-00000000abcd.jsonl", saved(message(5).decode()))
    configure("").write_bytes(saved('Older-Than = "3 Days"\n').encode())
    assert memory.findings() == [("dangling-pointer", "gone.md"), ("review-overdue", "a.md")]
    assert retain("status", "--json").json["client_sweep"]["days"] == 20
    assert len(retain("plan", "--json").paths) == 1


def test_bare_crs_are_named_and_a_stray_nul_is_no_fault(memory):
    memory.fill(["a", "b"], line("a", "what\0") + line("b"))
    assert memory.findings() == []
    memory.write("a.md", note().replace("\n", "\r"))
    memory.index = memory.index.replace("\n", "\r")
    assert ["bare CR" in finding["message"] for finding in memory.check()["findings"]] == [True, True]


@pytest.mark.parametrize("way", SAVED)
def test_a_note_and_its_groups_are_split_alike(memory, home, way):
    memory.fill(["a"])
    memory.write("a.md", SAVED[way](note(body="## One\n\n## Two\n\nText\n")))
    (home / "groups.toml").write_bytes(SAVED[way]('ops = ["One"]\n').encode())
    answer = retain("memory", "split", memory / "a.md", "--groups", home / "groups.toml", "--yes", "--json").json
    assert ([successor["sections"] for successor in answer["successors"]], answer["staying"]) == ([["One"]], ["Two"])


@pytest.mark.parametrize(("old", "new", "named"), [("\n", "\r", "bare CR"), ("One", "One\0", "NUL on line 5")])
def test_what_keeps_a_note_from_being_split_is_named(memory, old, new, named):
    memory.fill(["a"])
    memory.write("a.md", note(body="## One\n[gone](gone.md)\n## Two\n").replace(old, new))
    assert named in retain("memory", "split", memory / "a.md", "--yes", code=1).err


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("version = 1\rcompress = true", "bare CR"),
        ("version =\xa01", "no-break space"),
        ("older_than = “3d”", "curly quotes"),
        ('archive = "D:\\Users\\me"', "single quotes"),
        ("[projects.thesis]", "`projects.thesis`"),
        ("[rules.logs]\nolder_than = 3", "`rules.logs`"),
    ],
)
def test_a_slip_in_the_configuration_is_named(claude, text, named):
    configure("").write_bytes(text.encode())
    assert named in retain("plan", code=1).err


@pytest.mark.parametrize("days", ["Infinity", "0", '"20"', "20,"])
def test_settings_that_the_client_ignores_are_named_and_stop_nothing(claude, archive, days):
    claude.write("settings.json", f'{{"cleanupPeriodDays": {days}}}')
    claude.session(40)
    assert "the client ignores" in retain("apply", "--yes").out
    assert retain("undo", "--yes", "--json").json["restored"] == 4


@linux
def test_a_successor_that_the_locale_cannot_spell_is_refused(claude):
    file = claude.write("docs/menu.md", "## Café\n## Tea\n")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "retain", "memory", "split", file, "--yes"]
    done = subprocess.run(command, env=ascii_only, capture_output=True)
    assert (done.returncode, b"PYTHONUTF8=1" in done.stderr) == (1, True)
    assert os.listdir(file.parent) == ["menu.md"]
