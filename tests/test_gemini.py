import json

import pytest

from world import ANYWHERE, Claude, apply, configure, posix, read_json, retain, stamp

GEMINI = ("--policy", "gemini-cli")


def session(gemini, short, days):
    id = f"{short}-0000-4000-8000-000000000000"
    records = [
        {"sessionId": id, "startTime": stamp(days)},
        {"type": "user", "timestamp": stamp(days), "content": [{"text": f"about {short}"}]},
        {"$set": {"lastUpdated": stamp(0)}},
    ]
    gemini.write(f"tmp/app/chats/session-2026-01-01T09-30-{short}.jsonl", "\n".join(map(json.dumps, records)))
    for path in (f"chats/{id}/a.jsonl", f"tool-outputs/session-{id}/a.txt", f"logs/session-{id}.jsonl"):
        gemini.write(f"tmp/app/{path}", days=400)


@pytest.mark.parametrize("variable", [False, True])
def test_the_same_engine_archives_another_agents_folder(claude, home, monkeypatch, variable):
    if variable:
        monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "job"))
    gemini = Claude(home / ("job/.gemini" if variable else ".gemini"))
    for path in ("GEMINI.md", "oauth_creds.json", "tmp/app/memory/a.md", "tmp/app/checkpoint-mine.json", "tmp/bin/rg"):
        gemini.write(path, days=400)
    session(gemini, "aaaaaaaa", 1), claude.session(400)
    staying = gemini.contents()
    session(gemini, "bbbbbbbb", 40), gemini.write("tmp/app/checkpoints/edit.json", days=40)
    before = gemini.contents()
    assert "cleanupPeriodDays" not in retain("status", *GEMINI).out
    retain("apply", *GEMINI, "--archive", home / "a", *ANYWHERE, "--yes")
    assert (gemini.contents(), len(claude.contents())) == (staying, 4)
    assert retain("archive", "search", "about", "--json").json["results"][0]["session"] == "bbbbbbbb"
    (run,) = (home / "a/runs").iterdir()
    assert "Name it with --policy" in retain("undo", run.name, "--yes", code=1).err
    retain("undo", *GEMINI, "--yes")
    assert gemini.contents() == before


def test_a_chat_is_titled_by_its_first_prompt(claude, home):
    session(Claude(home / ".gemini"), "bbbbbbbb", 40)
    manifest = apply(*GEMINI, "--archive", home / "a", *ANYWHERE)
    assert [record["title"] for record in read_json(manifest)["sessions"]] == ["about bbbbbbbb"]
    assert retain("archive", "restore", "bbbb", *GEMINI, "--yes", "--json").json["resume_command"] is None


def test_the_sidecars_of_a_chat_that_a_rule_keeps_stay(claude, home):
    session(Claude(home / ".gemini"), "bbbbbbbb", 40)
    assert len(retain("plan", *GEMINI, "--json").paths) == 4
    configure('[rules.mine]\nverdict = "knowledge"\npatterns = ["session-*-bbbbbbbb.jsonl"]')
    assert retain("plan", *GEMINI, "--json").paths == set()


@posix
def test_the_sidecars_of_a_chat_behind_a_link_stay(claude, home):
    gemini = Claude(home / ".gemini")
    session(gemini, "bbbbbbbb", 40)
    (gemini / "tmp/app").rename(home / "moved")
    gemini.write("tmp/other/logs/session-bbbbbbbb-0000.jsonl", days=400)
    assert retain("plan", *GEMINI, "--json").sessions == {"bbbbbbbb"}
    (gemini / "tmp/app").symlink_to(home / "moved")
    assert retain("plan", *GEMINI, "--json").sessions == set()


def test_a_project_is_known_by_its_name(claude, home):
    gemini = Claude(home / ".gemini")
    gemini.write("tmp/my-app/logs/a.txt", days=400), gemini.write("tmp/other/logs/a.txt", days=400)
    assert retain("plan", *GEMINI, "--project", "my.app", "--json").paths == {"tmp/my-app/logs/a.txt"}


def test_client_days_does_not_write_another_clients_setting(claude, home):
    gemini = Claude(home / ".gemini")
    assert "Leave out --client-days" in retain("init", *GEMINI, "--client-days", "365", "--yes", code=2).err
    assert gemini.contents() == {}
