import json

import pytest

from world import ANYWHERE, Claude, retain, stamp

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
