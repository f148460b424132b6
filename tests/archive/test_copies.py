"""Copies of what stays in place."""

import os
import random
import shutil

import pytest

from copies import add_line, bytes_of, copied_files, copy, transcript, turn_on, verify
from retain.archive.copies import writer
from retain.base import machine
from world import ANYWHERE, Keyboard, P, apply, configure, contents, linux, message, posix, read_json, retain

S = "0a1b2c3d-0000-4000-8000-00000000abcd"
SWEPT = [
    "plans/My plan.md",
    f"uploads/{S}/report.pdf",
    f"{P}/{S}.orphaned-1.jsonl",
    f"{P}/{S}.jsonl.superseded-1",
    f"{P}/{S}.sync-conflict-1.jsonl",
]


@pytest.fixture(params=["--no-compress", "--compress"])
def either_archive(request, claude, home):
    retain("init", "--archive", home / "archive", *ANYWHERE, request.param, "--yes")
    return home / "archive"


def stored_size(archive):
    return sum(len(data) for data, *_ in contents(archive).values())


def restore(*words, **options):
    return retain("archive", "restore", "--yes", *words, **options)


def test_all_that_stays_is_copied_and_nothing_is_taken(claude, either_archive):
    young, still_open, old = claude.session(1), claude.session(40), claude.session(40)
    for path in SWEPT:
        claude.write(path, path, days=100)
    before = bytes_of(claude)
    claude.mark_live(still_open)
    done = copy()
    staying = {path: data for path, data in before.items() if old not in path}
    assert copied_files(either_archive) == {path: [data] for path, data in staying.items()}
    assert bytes_of(claude).items() >= staying.items()
    assert (done["moved_files"], done["copied_files"]) == (4, len(staying))
    assert young in retain("archive", "list", "--json").out
    assert verify()["files"] == len(before)


def test_without_the_flag_or_the_setting_nothing_is_copied(claude, archive):
    claude.session(1)
    assert retain("apply", "--yes", "--json").json["state"] == "empty"
    turn_on()
    assert retain("plan", "--no-copy-recent", "--json").json["copies"] == []
    assert len(retain("plan", "--json").json["copies"]) == 4
    assert copied_files(archive) == {}


def test_settings_credentials_and_other_knowledge_are_never_copied(claude, archive):
    secret = [".credentials.json", "settings.json", "plans/settings.json", f"uploads/{S}/.Credentials.JSON"]
    for path in [*secret, "CLAUDE.md", f"{P}/memory/a.jsonl", "shell-snapshots/snapshot-bash-1.sh"]:
        claude.write(path, "{}")
    claude.write("plans/a.md")
    copy()
    assert list(copied_files(archive)) == ["plans/a.md"]


@posix
def test_no_link_leads_a_copy_to_a_secret(claude, archive):
    claude.write("plans/a.md"), claude.write("uploads/token")
    (claude / "plans/key.md").symlink_to(claude.write("../key"))
    (claude / ".credentials.json").symlink_to("uploads/token")
    copy()
    assert list(copied_files(archive)) == ["plans/a.md"]


def test_the_question_names_the_copies_and_a_no_copies_nothing(claude, archive):
    claude.session(1), claude.write("plans/a.md")
    asked = retain("apply", "--copy-recent", stdin=Keyboard("n\n"), code=1)
    assert "Copy all that stays in place" in asked.err
    assert "plans" in asked.err
    assert not (archive / "copies").exists()


def test_a_second_run_writes_nothing(claude, either_archive):
    claude.session(1), claude.write("plans/a.md")
    copy()
    before = contents(either_archive)
    assert copy()["state"] == "empty"
    assert contents(either_archive) == before


def test_a_transcript_that_has_grown_costs_its_new_bytes(claude, either_archive):
    id = claude.session(1, random.Random(0).randbytes(300_000).hex())
    copy()
    for _ in range(3):
        size, line = stored_size(either_archive), add_line(claude, id)
        assert copy()["copied_bytes"] == len(line)
        assert stored_size(either_archive) - size < 2 * len(line)
    assert copied_files(either_archive)[transcript(id)] == [(claude / transcript(id)).read_bytes()]
    assert verify()["ok"]


@pytest.mark.parametrize("change", ["shrunk", "same size", "longer"])
def test_a_transcript_that_was_rewritten_keeps_its_earlier_copy(claude, either_archive, home, change):
    id = claude.session(1, "the old words")
    old = (claude / transcript(id)).read_bytes()
    reworded = old.replace(b"old", b"new")
    new = {"shrunk": reworded[:-1], "same size": reworded, "longer": reworded + message(0)}[change]
    copy()
    claude.write(transcript(id), new)
    copy()
    assert copied_files(either_archive)[transcript(id)] == [old, new]
    assert retain("archive", "search", "old words", "--json").json["total"] == 1
    assert "--earlier 1" in restore(id, "--to", home / "latest").out
    restore(id, "--earlier", 1, "--to", home / "earlier")
    assert [(home / folder / transcript(id)).read_bytes() for folder in ("earlier", "latest")] == [old, new]


def test_a_new_time_alone_stores_nothing(claude, either_archive):
    id = claude.session(1)
    copy()
    os.utime(claude / transcript(id))
    assert copy()["copied_bytes"] == 0
    assert len(copied_files(either_archive)[transcript(id)]) == 1
    assert copy()["state"] == "empty"


def test_a_saved_plan_copies_what_has_grown_since_and_no_new_session(claude, archive, home):
    id = claude.session(1, sidecars=False)
    assert "--copy-recent" in retain("plan", "--copy-recent", "--json").json["apply_command"]
    retain("plan", "--copy-recent", "--out", home / "plan.json")
    add_line(claude, id), claude.session(1)
    retain("apply", home / "plan.json", "--yes")
    assert copied_files(archive) == {transcript(id): [(claude / transcript(id)).read_bytes()]}


def test_a_session_that_moves_is_stored_once(claude, either_archive, wait):
    id = claude.session(1)
    copy()
    add_line(claude, id)
    before = claude.contents()
    wait(20)
    apply()
    assert list(either_archive.glob("copies/*/*/")) == []
    assert retain("status", "--json").json["vanished"] == []
    retain("undo", "--yes")
    assert claude.contents() == before


def test_what_the_run_lacks_stays_in_the_copy_and_comes_back_with_it(claude, either_archive, wait):
    id = claude.session(1, "the old words")
    spilled, old = f"{P}/{id}/tool-results/out.txt", bytes_of(claude)
    copy()
    (claude / spilled).unlink()
    claude.write(transcript(id), message(1, "begun anew"))
    wait(20)
    apply()
    assert copied_files(either_archive) == {path: [old[path]] for path in (spilled, transcript(id))}
    assert restore("--vanished", "--json").json["restored"] == 0
    assert "1 earlier version" in restore(id).out
    assert bytes_of(claude) == old | {transcript(id): (claude / transcript(id)).read_bytes()}
    assert b"begun anew" in (claude / transcript(id)).read_bytes()


def test_a_copy_stays_if_the_session_moves_into_another_archive(claude, archive, home, wait):
    id = claude.session(1)
    copy()
    wait(20)
    apply("--archive", home / "other", *ANYWHERE)
    retain("apply", "--yes")
    assert transcript(id) in copied_files(archive)
    assert restore("--vanished", "--json").json["restored"] == 0


@pytest.mark.parametrize("path", SWEPT)
@pytest.mark.parametrize("form", ["relative", "whole", "name"])
def test_a_copied_file_comes_back_by_its_path(claude, archive, path, form):
    claude.write(path, "kept", days=100)
    copy()
    (claude / path).unlink()
    assert path in retain("archive", "list", "--sessions").out
    restore({"relative": path, "whole": claude / path, "name": path.rpartition("/")[2]}[form])
    assert bytes_of(claude) == {path: b"kept"}


def test_a_copied_file_comes_back_over_no_file(claude, archive):
    claude.write("plans/a.md", "old", days=1)
    copy()
    claude.write("plans/a.md", "new")
    assert restore("plans/a.md", "--json", code=3).json["problems"][0]["kind"] == "conflict"
    assert (claude / "plans/a.md").read_text() == "new"


@pytest.mark.parametrize("path", ["CLAUDE.md", "plans/settings.json", "plans/../settings.json", f"{P}/memory/a.md"])
def test_an_edited_record_cannot_have_other_knowledge_written(claude, archive, path):
    plan = claude.write("plans/a.md")
    copy()
    plan.unlink()
    (record,) = archive.glob("copies/*/*/record.json")
    record.write_text(record.read_text().replace('"path": "plans/a.md"', f'"path": "{path}"'))
    assert restore(path, "--json", code=1).json["problems"][0]["kind"] == "refused"
    assert claude.contents() == {}


def test_each_machine_writes_only_its_own_copies(claude, archive, monkeypatch, wait):
    id = claude.session(1)
    copy()
    (first,) = archive.glob("copies/*")
    held = contents(first)
    monkeypatch.setattr(machine, "machine_id", lambda: "0000beef")
    add_line(claude, id)
    copy()
    assert len(list(archive.glob("copies/*"))) == 2
    wait(20)
    apply()
    assert contents(first) == held


def test_a_new_machine_restores_from_the_copies_of_a_dead_one(claude, archive, home, monkeypatch):
    id = claude.session(1)
    before = bytes_of(claude)
    copy()
    for folder in (claude.root, home / ".local", home / ".config"):
        shutil.rmtree(folder)
    monkeypatch.setattr(machine, "machine_id", lambda: "0000beef")
    restore(id[:8], "--archive", archive)
    assert bytes_of(claude) == before


@pytest.mark.parametrize("damage", ["flipped", "cut", "longer", "missing", "stray", "record edited", "record gone"])
def test_verify_names_damage_to_a_copy(claude, either_archive, damage):
    claude.session(1, sidecars=False)
    copy()
    (stored,), (record,) = (either_archive.glob(f"copies/*/*/{name}") for name in ("1/*/*/*", "record.json"))
    data = stored.read_bytes()
    {
        "flipped": lambda: stored.write_bytes(data[:50] + bytes([data[50] ^ 1]) + data[51:]),
        "cut": lambda: stored.write_bytes(data[:-5]),
        "longer": lambda: stored.write_bytes(data + b"x"),
        "missing": stored.unlink,
        "stray": lambda: stored.with_name("other").touch(),
        "record edited": lambda: record.write_text(record.read_text().replace("hello", "howdy")),
        "record gone": record.unlink,
    }[damage]()
    (problem,) = verify(code=0 if damage == "stray" else 1)["problems"]
    assert problem["path"].startswith(str(record.parent))


@pytest.mark.parametrize("damage", ["flipped", "cut", "missing"])
def test_a_damaged_copy_is_not_built_on(claude, either_archive, damage):
    id = claude.session(1, sidecars=False)
    copy()
    (stored,) = either_archive.glob("copies/*/*/1/*/*/*")
    data = stored.read_bytes()
    stored.write_bytes(data[:-5] if damage == "cut" else data[:50] + bytes([data[50] ^ 1]) + data[51:])
    if damage == "missing":
        stored.unlink()
    add_line(claude, id)
    copy()
    assert copied_files(either_archive) == {transcript(id): [(claude / transcript(id)).read_bytes()]}
    assert verify()["ok"]


def test_a_damaged_record_costs_no_stored_byte_and_stops_no_copy(claude, archive):
    id, other = claude.session(1, sidecars=False), claude.session(1, sidecars=False)
    old = (claude / transcript(id)).read_bytes()
    copy()
    next(archive.glob(f"copies/*/{id}/record.json")).write_text("{")
    assert other in retain("archive", "list", "--json").out
    claude.write(transcript(id), "new")
    copy()
    assert copied_files(archive)[transcript(id)] == [old, b"new"]


def test_a_record_from_a_newer_retain_is_left_alone(claude, archive):
    id = claude.session(1, sidecars=False)
    copy()
    (record,) = archive.glob("copies/*/*/record.json")
    record.write_text(record.read_text().replace('"version": 1', '"version": 2'))
    before = contents(archive)
    add_line(claude, id)
    assert "Upgrade retain" in copy(code=1)["skipped"][0]["reason"]
    assert contents(archive) == before


def test_a_pinned_session_gains_only_its_line_and_each_run_still_gives_it_as_it_was(claude, either_archive, home):
    id = claude.session(40, random.Random(0).randbytes(300_000).hex())
    retain("pin", id), claude.session(40, sidecars=False)
    first, then = apply(), bytes_of(claude)
    size = stored_size(either_archive)
    add_line(claude, id, days=39), claude.session(40, sidecars=False)
    second, now = apply(), bytes_of(claude)
    assert stored_size(either_archive) - size < 20_000
    retain("undo", "--to", home / "bare", "--yes")
    retain("unpin", id)
    apply()
    assert copied_files(either_archive) == {}
    for name, run in (("first", first), ("second", second)):
        retain("undo", run, "--to", home / name, "--yes")
    given = [{path: data for path, (data, *_) in contents(home / name).items()} for name in ("first", "second", "bare")]
    assert [{path: data for path, data in files.items() if id in path} for files in given] == [then, now, now]
    assert verify()["ok"]


def test_freed_space_is_the_true_figure_on_one_volume(claude, home, wait):
    retain("init", "--archive", home / "archive", *ANYWHERE, "--compress", "--yes")
    claude.session(1, "words " * 50_000)
    copy()
    wait(20)
    claude.session(-20, random.Random(0).randbytes(20_000).hex())

    def used():
        stored = [*home.glob("archive/runs/*/files"), *home.glob("archive/copies/*/*/1")]
        return sum(map(stored_size, [claude.root, *stored]))

    before = used()
    freed = copy()["freed_bytes"]
    assert before - used() - 4 * 4096 < freed < before - used()  # less the records of its four files


@linux
def test_prune_takes_a_copy_only_by_its_name(claude, archive, wait):
    gone, here, pinned = claude.session(1), claude.session(1), claude.session(1)
    retain("pin", pinned)
    copy()
    for id in (gone, pinned):
        (claude / transcript(id)).unlink()
    held = copied_files(archive)
    wait(400)
    by_age = retain("archive", "prune", "--older-than", "1d", "--yes", "--json").json
    assert (sorted(by_age["kept_copies"]), copied_files(archive)) == (sorted([gone, pinned]), held)
    for id, why in ((here, "still in place"), (pinned, "pinned")):
        assert why in retain("archive", "prune", "--session", id, "--yes", code=1).err
    assert gone in retain("archive", "prune", "--session", gone[:8], "--yes").out
    assert copied_files(archive) == {path: data for path, data in held.items() if gone not in path}


@linux
@pytest.mark.parametrize("drive_is_away", [False, True])
def test_a_pin_on_one_machine_keeps_a_run_from_the_prune_of_another(claude, archive, home, monkeypatch, drive_is_away):
    id = claude.session(40)
    manifest = apply()
    if drive_is_away:
        claude.write(transcript(id))
        archive.rename(home / "away")
        retain("pin", id)
        (home / "away").rename(archive)
        retain("apply", "--yes")
    else:
        retain("pin", id)
    with monkeypatch.context() as other:
        other.setattr(machine, "machine_id", lambda: "0000beef")
        other.setenv("RETAIN_DATA_DIR", str(home / "other data"))
        kept = retain("archive", "prune", "--older-than", "0h", "--yes", "--json").json["kept"]
        assert [run["run"] for run in kept] == [manifest.parent.name]
        next(archive.glob("pins/*")).write_text("{")
        assert "pins of one machine" in retain("archive", "prune", "--older-than", "0h", "--yes", code=1).err
    assert manifest.exists()


@posix
def test_an_earlier_approval_does_not_cover_copies(claude, archive):
    claude.session(40), claude.session(1)
    retain("schedule", "install", "--yes")
    turn_on()
    ran = retain("schedule", "run", "--json").json
    assert (ran["moved_files"], copied_files(archive)) == (4, {})
    assert retain("schedule", "status", "--json", code=None).json["state"] == "needs-approval"
    retain("schedule", "install", "--yes")
    approval = read_json(claude.root.parent / ".local/share/agent-retain/schedule.json")["approval"]
    assert "copy all that stays in place" in approval["question"]
    assert retain("schedule", "run", "--json").json["copied_files"] == 4


@posix
def test_a_scheduled_run_copies_nothing_that_a_rule_added_since_names(claude, archive):
    turn_on()
    retain("schedule", "install", "--yes")
    configure("[rules.keys]\nverdict = 'byproduct'\npatterns = ['/keys/']")
    id = claude.session(1, sidecars=False)
    claude.write("keys/a")
    retain("schedule", "run")
    assert list(copied_files(archive)) == [transcript(id)]


def test_the_forecast_of_freed_space_counts_the_copies_that_go(claude, either_archive):
    claude.session(5, random.Random(0).randbytes(50_000).hex())
    copy()
    forecast = retain("plan", "--older-than", "1d", "--json").json["freed_bytes"]
    assert forecast == pytest.approx(copy("--older-than", "1d")["freed_bytes"], rel=0.05)


@pytest.mark.parametrize("then", ["its project is renamed", "the client deletes it"])
def test_a_copy_that_is_newer_than_the_sessions_run_stays_its_newest_state(claude, archive, home, then):
    (project := home / "app").mkdir()
    id = claude.session(40, cwd=str(project), sidecars=False)
    apply("--keep-last", "0"), retain("undo", "--yes")
    (file,) = claude.root.glob(f"projects/*/{id}.jsonl")
    file.write_bytes(newest := message(0, "begun anew", cwd=str(project), sessionId=id))
    if then == "its project is renamed":
        retain("move", project, home / "shop", "--yes"), copy()
    else:
        copy(), file.unlink()
    copy(code=None)
    restore(id, "--to", home / "back")
    assert [found.read_bytes() for found in home.glob(f"back/projects/*/{id}.jsonl")] == [newest]


def test_a_first_copy_that_was_cut_short_before_any_byte_is_made_at_the_next_try(claude, archive, monkeypatch):
    claude.session(1)
    with monkeypatch.context() as cut_short:
        cut_short.setattr(writer.CopyWriter, "_write", lambda *arguments, **keys: None)
        cut_short.setattr(writer.commit, "commit", lambda *arguments, **keys: {})
        retain("init", "--copy-recent", "--yes", code=None)
    assert list(archive.glob("copies/*/*/record.json")) and not copied_files(archive)
    retain("init", "--copy-recent", "--yes")
    assert copied_files(archive) == {path: [data] for path, data in bytes_of(claude).items()}


def test_of_two_transcripts_in_one_copy_the_one_that_was_written_last_comes_back(claude, archive, home):
    first, longer = message(5, "the start", sessionId=S), message(3, "one way " * 50, sessionId=S)
    later = message(1, "another way", sessionId=S)
    claude.write(f"projects/-work-one/{S}.jsonl", first + later, days=1)
    claude.write(f"projects/-work-two/{S}.jsonl", first + longer, days=3)
    copy()
    assert "another transcript" in restore(S, "--to", home / "back").out
    assert [found.read_bytes() for found in home.glob(f"back/projects/*/{S}.jsonl")] == [first + later]
