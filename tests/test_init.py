import json

import pytest

from world import ANYWHERE, Keyboard, apply, configure, read_json, retain


def test_init_keeps_the_users_comments_and_rules(claude, home):
    path = configure("# mine\n[projects.app]\nolder_than = '90d'")
    retain("init", "--archive", home / "a", "--older-than", "2w", "--compress", *ANYWHERE, "--yes")
    assert "# mine" in path.read_text()
    claude.session(40), claude.session(40, cwd="/w/b", sidecars=False)
    assert len(list(apply().parent.rglob("*.jsonl.zst"))) == 1


def test_init_with_no_archive_suggests_commands(claude):
    assert "retain init --archive" in retain("init", code=2).err


def init(home, *words, **options):
    return retain("init", "--archive", home / "a", *ANYWHERE, *words, **options)


def test_client_days_changes_one_key_and_yes_alone_changes_none(claude, home):
    before = '{\r\n    "env": {\r\n        "A": "é\\ud83d"\r\n    },\r\n    "cleanupPeriodDays": 20\r\n}\r\n'
    path = claude.write("settings.json", before)
    init(home, "--yes")
    init(home, "--yes", "--client-days", "0", code=2)
    init(home, "--yes", "--client-days", "5", code=1)
    assert path.read_bytes() == before.encode()
    assert "from 20 to 365" in init(home, "--yes", "--client-days", "365").out
    assert path.read_bytes() == before.replace("20", "365").encode()


def test_broken_settings_are_not_written_over(claude, home):
    path = claude.write("settings.json", '{"a": 1,}')
    assert "not valid JSON" in init(home, "--yes", "--client-days", "365", code=1).err
    assert path.read_text() == '{"a": 1,}'


@pytest.mark.parametrize(("answers", "values"), [("y\ny\n", {"cleanupPeriodDays": 3650}), ("y\nn\n", {})])
def test_init_asks_about_the_sweep_apart(claude, home, answers, values):
    path = claude.settings()
    init(home, stdin=Keyboard(answers))
    assert json.loads(path.read_text()) == values


def test_client_days_needs_no_archive(claude):
    retain("init", "--client-days", "365", "--yes")
    assert read_json(claude / "settings.json") == {"cleanupPeriodDays": 365}
