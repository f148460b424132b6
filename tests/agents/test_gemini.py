import hashlib
import json

import pytest

from setups import verdicts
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
    retain("apply", *GEMINI, "--archive", home / "a", *ANYWHERE, "--keep-last", "0", "--yes")
    assert (gemini.contents(), len(claude.contents())) == (staying, 4)
    assert retain("archive", "search", "about", "--json").json["results"][0]["session"] == "bbbbbbbb"
    (run,) = (home / "a/runs").iterdir()
    assert "Name it with --policy" in retain("undo", run.name, "--agent", "claude", "--yes", code=1).err
    retain("undo", run.name, "--yes")
    assert gemini.contents() == before


def test_a_chat_is_titled_by_its_first_prompt(claude, home):
    session(Claude(home / ".gemini"), "bbbbbbbb", 40)
    manifest = apply(*GEMINI, "--archive", home / "a", *ANYWHERE, "--keep-last", "0")
    assert [record["title"] for record in read_json(manifest)["sessions"]] == ["about bbbbbbbb"]
    assert retain("archive", "restore", "bbbb", *GEMINI, "--yes", "--json").json["resume_command"] == (
        "gemini --resume bbbbbbbb-0000-4000-8000-000000000000"
    )


def test_the_sidecars_of_a_chat_that_a_rule_keeps_stay(claude, home):
    session(Claude(home / ".gemini"), "bbbbbbbb", 40)
    configure("keep_last = 0")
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


def said(id):
    return [(each["kind"], each["text"]) for each in retain("show", id, "--json").json["messages"]]


def test_the_project_is_the_one_that_its_folder_records(gemini, archive, home):
    first, second = (
        gemini.chat(40, "alpha", project=home / "a/app"),
        gemini.chat(40, project=home / "b/app", name="app-1"),
    )
    assert retain("plan", *GEMINI, "--project", home / "b/app", "--json").sessions == {second[:8]}
    assert {each["path"] for each in retain("status", *GEMINI, "--json").json["projects"]} >= {str(home / "b/app")}
    for where in ("live", "archive"):
        (result,) = retain("search", "alpha", "--json").json["results"]
        assert (result["session"], result["cwd"], result["where"]) == (first[:8], str(home / "a/app"), where)
        retain("apply", *GEMINI, "--yes")


@pytest.mark.parametrize("name", ["agents", "skills", "memory", "plans"])
def test_a_project_may_have_the_name_of_a_protected_folder(gemini, name):
    id = gemini.chat(40, name=name)
    gemini.write(f"tmp/{name}/memory/a.md", days=400), gemini.write(f"tmp/{name}/logs/skills/a.md", days=400)
    plan = retain("plan", *GEMINI, "--json")
    assert (plan.sessions, len(plan.paths)) == ({id[:8]}, 1)


@pytest.mark.parametrize("form", ["jsonl", "json"])
def test_both_forms_are_dated_found_and_shown(gemini, archive, form):
    old, _ = gemini.chat(40, "the osprey", form=form, mtime=0), gemini.chat(1, form=form, mtime=400)
    assert retain("plan", *GEMINI, "--json").sessions == {old[:8]}
    for _ in ("live", "archived"):
        assert [each["session"] for each in retain("search", "osprey", "--json").json["results"]] == [old[:8]]
        assert said(old) == [("user", "the osprey"), ("agent", "Done.")]
        retain("apply", *GEMINI, "--yes")
    assert retain("archive", "search", "the osprey", "--json").json["results"][0]["title"] == "the osprey"


def test_an_older_chat_that_is_written_anew_is_read_anew(gemini):
    id = gemini.chat(1, "osprey", form="json")
    retain("search", "osprey")
    gemini.chat(1, "a gannet and an osprey", form="json", id=id)
    (result,) = retain("search", "gannet", "--json").json["results"]
    assert result["title"] == "a gannet and an osprey"


def test_a_chat_in_both_forms_is_one_session(gemini):
    id = gemini.chat(40, "osprey", form="json")
    gemini.chat(1, "osprey", id=id)
    assert retain("plan", *GEMINI, "--json").paths == set()
    assert retain("show", id, "--json").json["warnings"] == []


def test_a_damaged_older_chat_is_named_and_stops_no_search(gemini):
    gemini.chat(1, "osprey")
    gemini.write("tmp/app/chats/session-2026-01-01T09-30-0badf00d.json", '{\n  "messages": [')
    answer = retain("search", "osprey", "--json", code=3).json
    assert len(answer["results"]) == 1
    assert "0badf00d.json: it is not valid JSON" in answer["warnings"][0].replace("It is", "it is")
    assert "0badf00d.json: it is not valid JSON" in " ".join(retain("show", "0badf00d", code=3).err.split())


def forecast():
    return retain("status", *GEMINI, "--json").json["client_sweep"]


def test_the_forecast_goes_by_the_times_in_the_records(gemini):
    gemini.chat(10, mtime=400)
    assert (forecast()["days"], forecast()["first"][:10]) == (30, stamp(-20)[:10])
    gemini.chat(85, mtime=0)
    assert (forecast()["sessions"], forecast()["first"][:10]) == (2, stamp(0)[:10])


@pytest.mark.parametrize(
    ("retention", "days"),
    [
        ('{"maxAge": "2w"} // a comment', 14),
        ('/* "x" */ {"maxAge": "3m", "note": "http://a"}', 90),
        ('{"enabled": false}', None),
        ('{"maxAge": "soon"}', None),
        ('{"maxAge": "12h"}', None),  # under its own minimum
    ],
)
def test_the_period_is_read_as_the_client_reads_it(gemini, retention, days):
    gemini.chat(1)
    gemini.write("settings.json", f'\ufeff{{"general": {{"sessionRetention": {retention}\r\n}}}}')
    assert (forecast() or {}).get("days") == days


def test_a_projects_period_holds_for_that_project_alone(gemini, home):
    gemini.settings(general={"sessionRetention": {"maxAge": "999d"}})
    gemini.chat(10, project=home / "short", name="short"), gemini.chat(10, project=home / "long", name="long")
    Claude(home / "short/.gemini").settings(general={"sessionRetention": {"maxAge": "7d"}})
    assert (forecast()["sessions"], forecast()["by_project"]) == (1, True)


def test_a_count_takes_the_oldest_whatever_their_age(gemini):
    gemini.settings(general={"sessionRetention": {"maxAge": "999d", "maxCount": 3}})
    for days in (1, 2, 3, 4):
        gemini.chat(days)
    assert forecast()["sessions"] == 2  # the next session counts too
    assert verdicts(*GEMINI)["client-sweep"] is False


def test_broken_settings_are_named(gemini):
    gemini.chat(1), gemini.write("settings.json", "{")
    assert any("settings.json is not valid JSON" in line for line in retain("plan", *GEMINI, "--json").json["warnings"])


@pytest.mark.parametrize("words", [("undo", *GEMINI), ("undo", *GEMINI, "--touch"), ("archive", "restore", "a")])
def test_a_restore_says_what_really_keeps_the_chat(gemini, archive, words):
    gemini.chat(85, id="a0000000-0000-4000-8000-000000000000")
    apply(*GEMINI)
    (warning,) = retain(*words, "--yes", "--json").json["warnings"]
    assert "will delete 1 session" in warning and "--touch" not in warning
    retain(*warning.rpartition("\n  retain ")[2].split(), "--yes")
    assert forecast()["sessions"] == 0


def test_client_days_sets_the_clients_own_key_and_keeps_the_rest(gemini):
    gemini.settings(general={"vimMode": True})
    retain("init", *GEMINI, "--client-days", "365", "--yes")
    assert read_json(gemini / "settings.json") == {"general": {"vimMode": True, "sessionRetention": {"maxAge": "365d"}}}


def test_settings_with_comments_are_left_to_the_user(gemini):
    file = gemini.write("settings.json", "// mine\n{}")
    assert "has comments" in retain("init", *GEMINI, "--client-days", "365", "--yes", code=1).err
    assert file.read_text() == "// mine\n{}"


def test_an_unknown_layout_moves_nothing_and_says_so(gemini):
    gemini.write("tmp/app/chats/session-2027-01-01T09-30-0a1b2c3d.cbor", days=400)
    plan = retain("plan", *GEMINI, "--json")
    assert plan.paths == set()
    assert "unknown layout" in plan.json["warnings"][0]


def test_a_project_of_an_older_client_is_known_by_the_hash_of_its_path(gemini, home):
    name = hashlib.sha256(str(home / "app").encode()).hexdigest()
    id, _ = gemini.chat(40, name=name, form="json"), gemini.chat(40, name="other")
    (gemini / f"tmp/{name}/.project_root").unlink()
    assert retain("plan", *GEMINI, "--project", home / "app", "--keep-last", "0", "--json").sessions == {id[:8]}


@pytest.mark.parametrize("name_is_taken", [False, True])
def test_a_restored_chat_goes_to_its_own_project_and_says_whose_it_is(gemini, archive, home, name_is_taken):
    id = gemini.chat(40, project=home / "work/app")
    apply(*GEMINI)
    (gemini / "tmp/app/.project_root").unlink()
    if name_is_taken:
        gemini.chat(1, project=home / "other/app")
    retain("archive", "restore", id, "--yes")
    (chat,) = gemini.root.glob(f"tmp/*/chats/*{id[:8]}.jsonl")
    assert (chat.parent.parent / ".project_root").read_text() == str(home / "work/app")


def test_a_restore_does_not_write_over_the_clients_record_of_a_project(gemini, archive, home):
    id = gemini.chat(40, project=home / "app")
    apply(*GEMINI)
    marker = gemini.write("tmp/app/.project_root", f"{home / 'app'}\n")
    retain("archive", "restore", id, "--yes")
    assert marker.read_text().endswith("\n")


@pytest.mark.parametrize("stub", ['{"sessionId": "ID", "kind": "main"}\n', ""])
@pytest.mark.parametrize("words", [("undo",), ("undo", "--all"), ("archive", "restore", "ID"), ("resume", "ID")])
def test_a_stub_that_would_cost_the_chat_stays_in_the_archive(gemini, archive, stub, words):
    id = gemini.chat(40)
    chat = set(gemini.contents())
    gemini.write(f"tmp/app/chats/session-2026-02-02T10-00-{id[:8]}.jsonl", stub.replace("ID", id), days=39)
    apply(*GEMINI)
    done = retain(*(word.replace("ID", id) for word in words), *GEMINI, "--yes", "--json").json
    assert set(gemini.contents()) == chat
    assert any("with no message" in warning for warning in done["warnings"])
    assert "undo" in words or (done.get("command") or done["resume_command"]) == f"gemini --resume {id}"
