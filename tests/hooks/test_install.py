import pytest

from notes import install_hooks
from world import configure, read_json


def test_a_project_gets_its_local_settings(memory):
    install_hooks("--project")
    assert "SessionStart" in read_json(memory.project / ".claude/settings.local.json")["hooks"]
    assert not (memory.claude / "settings.json").exists()


@pytest.mark.parametrize("text", ["{", '{"hooks": ["x"]}', '{"hooks": {"Stop": 1}}'])
def test_settings_that_cannot_be_merged_into_stay(claude, text):
    path = claude.write("settings.json", text)
    assert str(path) in install_hooks(code=1).err
    assert path.read_text() == text


def test_the_command_survives_odd_paths_and_a_project_that_shadows_a_module(memory, home, monkeypatch):
    monkeypatch.setenv("RETAIN_CONFIG_DIR", str(home / "it's $(a) `b` é"))
    (memory.project / "json.py").write_text("raise SystemExit(2)")
    configure("[memory]\nmax_lines = 1")
    memory.fill(["a", "b"])
    install_hooks()
    assert "b.md" in memory.told("SessionStart")
