import tomllib

import pytest

from notes import install_hooks, line, note, prose
from world import configure, retain


@pytest.fixture
def orphan(memory):
    memory.fill(["a", "b"], line("a"))
    return memory


def test_a_muted_rule_is_shown_and_is_told_nowhere_until_it_is_unmuted(memory, home):
    memory.fill([f"n{number}" for number in range(1, 202)])
    other = home / "other"
    other.mkdir(), (other / "MEMORY.md").write_text("# x\n" * 201)
    install_hooks()
    assert "--unmute index-over-cap" in retain("memory", "check", "--mute", "index-over-cap").out
    assert (memory.findings(), memory.check()["muted"]) == ([], ["index-over-cap"])
    assert "Muted: index-over-cap" in retain("memory", "check", "--strict").out
    assert "Muted in 1 store: index-over-cap" in retain("memory", "check", "--all").out
    assert "index-over-cap" not in retain("status").out
    assert "systemMessage" not in memory.hook("SessionStart")
    assert memory.findings("--store", other) == [("index-over-cap", "MEMORY.md")]
    assert retain("memory", "check", "--unmute", "Index_Over_Cap", "--json").json["muted"] == []
    assert memory.findings() == [("index-over-cap", "MEMORY.md"), ("pointer-not-loaded", "n201.md")]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "settings",
    [
        "# mine\n",
        "[Memory]\nlong_line = 90 # mine\n[agents.codex]\nignore = true\n",
        "[memory.stores.'PROJECT']\nDisable = [\n  'long-line', # mine\n]\n",
        "[memory.stores.x]\nenable = [] # mine\n[agents.codex]\nignore = true\n[memory]\nlong_line = 90\n",
        "[memory]\nstores = { x = { enable = [] } } # mine\n",
        "memory = { long_line = 90 } # mine\n",
        "memory.long_line = 90 # mine\ncompress = true\n",
        "[memory]\nstores.x.enable = [] # mine\nlong_line = 90\n",
    ],
    ids=range(8),
)
def test_muting_keeps_the_rest_of_the_configuration(orphan, settings, end):
    path = configure("")
    path.write_bytes(("\ufeff" + settings.replace("PROJECT", str(orphan.project))).replace("\n", end).encode())
    before = set(_values(path))
    for _ in range(2):
        retain("memory", "check", "--mute", "unreferenced-note")
    assert orphan.findings() == []
    assert path.read_text(encoding="utf-8").count("unreferenced-note") == 1
    retain("memory", "check", "--unmute", "unreferenced-note")
    assert orphan.findings() == [("unreferenced-note", "b.md")]
    assert set(_values(path)) == before | {("version", 1)}
    assert f"# mine{end}".encode() in path.read_bytes()


def _values(path):
    waiting = list(tomllib.loads(path.read_text(encoding="utf-8-sig")).items())
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(f"{key}.{name}", inner) for name, inner in value.items()]
        else:
            yield from ((key, item) for item in (value if isinstance(value, list) else [value]))


@pytest.mark.parametrize(
    "settings",
    [
        "[memory]\ndisable = ['unreferenced-note']",
        "[memory.stores.'PROJECT']\ndisable = ['all']",
        "[memory.stores.'PROJECT']\nsilence = ['Unreferenced_Note:b*']",
    ],
)
def test_what_was_turned_off_by_hand_is_shown_and_can_be_unmuted(orphan, settings):
    configure(settings.replace("PROJECT", str(orphan.project)))
    assert orphan.findings() == []
    assert any(entry.startswith("unreferenced-note") for entry in orphan.check()["muted"])
    retain("memory", "check", "--unmute", "unreferenced-note")
    assert orphan.findings() == [("unreferenced-note", "b.md")]


def test_what_cannot_be_muted_or_unmuted_is_refused_and_nothing_is_written(orphan):
    path = configure("[memory]\nsilence = ['dead-link']")
    before = path.read_bytes()
    assert "dead-link" in retain("memory", "check", "--mute", "dead-lnk", code=2).err
    assert "one store" in retain("memory", "check", "--mute", "dead-link", "--all", code=2).err
    assert "every store" in retain("memory", "check", "--unmute", "dead-link", code=1).err
    for option in ("--mute", "--disable"):
        assert "snapshot --accept" in retain("memory", "check", option, "note-vanished", code=2).err
    assert path.read_bytes() == before


@pytest.mark.parametrize("setting", ["disable = ['note-vanished']", "silence = ['note-vanished:b.md']"])
def test_a_configuration_that_mutes_a_loss_loads_and_the_loss_is_told(memory, setting):
    memory.fill(["a", "b", "c"])
    memory.write("b.md", note(body=prose("b")))
    retain("memory", "snapshot")
    (memory / "b.md").unlink()
    configure(f"[memory]\n{setting}")
    retain("memory", "check", "--mute", "all")
    assert memory.findings("--disable", "all") == [("note-vanished", "b.md")]
    assert "A loss cannot be muted" in retain("memory", "check", code=None).out


def test_a_mute_goes_along_when_the_project_moves(memory, home, monkeypatch):
    memory.fill(["a"], "")
    retain("memory", "check", "--mute", "unreferenced-note")
    monkeypatch.chdir(home)  # Windows does not rename the folder that a process is in
    monkeypatch.chdir(memory.project.rename(home / "shop"))
    retain("move", memory.project, home / "shop", "--yes")
    assert memory.check()["muted"] == ["unreferenced-note"]
