"""All commands agree on which state of a session is the newest, and name one that has parted from it."""

import shutil

import pytest
from moves import move, project, sessions_of

from copies import add_line, bytes_of, copy, transcript
from retain.agents.claude.paths import slug
from transcripts import results, run_printed
from world import apply, message, retain


def grown(claude, id):
    add_line(claude, id, "the last word", days=35)
    return bytes_of(claude)[transcript(id)]


def an_earlier_state_in_a_later_run(claude, id, start):
    whole = grown(claude, id)
    apply()
    claude.write(transcript(id), start, days=40), apply()
    return whole


def an_earlier_state_in_place(claude, id, start):
    whole = grown(claude, id)
    apply(), claude.write(transcript(id), start)
    return whole


def a_later_state_in_a_copy(claude, id, start):
    apply(), retain("undo", "--yes")
    whole = grown(claude, id)
    copy(), (claude / transcript(id)).unlink()
    return whole


def cut_short_and_copied_again(claude, id, start):
    apply(), retain("undo", "--yes")
    whole = grown(claude, id)
    copy(), claude.write(transcript(id), start), copy(), (claude / transcript(id)).unlink()
    return whole


def a_stub_in_a_later_run(claude, id, start):
    whole = grown(claude, id)
    apply()
    claude.write(transcript(id), '{"type":"cost-state"}\n', days=20), apply()
    return whole


HISTORIES = [
    an_earlier_state_in_a_later_run,
    an_earlier_state_in_place,
    a_later_state_in_a_copy,
    cut_short_and_copied_again,
    a_stub_in_a_later_run,
]


@pytest.mark.parametrize("history", HISTORIES)
def test_each_command_takes_the_state_that_has_all(claude, archive, history):
    id = claude.session(40, "the first word", sidecars=False)
    whole = history(claude, id, bytes_of(claude)[transcript(id)])
    shown = retain("show", id, "--json").json
    assert [each["text"] for each in shown["messages"]] == ["the first word", "the last word"]
    (found,) = results("last", "word")
    assert (found["where"], found["run"]) == ("archive", retain("archive", "show", id, "--json").json["run"])
    assert "the last word" in run_printed(found["command"]).out
    assert retain("archive", "search", "last word", "--json").json["results"][0]["run"] == found["run"]
    before = bytes_of(claude)
    ways = [("archive", "restore", id), ("archive", "restore", "--project", "app"), ("resume", id), ("undo", "--all")]
    for words in ways + [("undo",)] * (history is not a_stub_in_a_later_run):
        retain(*words, "--yes", "--json")
        assert bytes_of(claude) == {transcript(id): whole}, words
        shutil.rmtree(claude / "projects")
        for path, data in before.items():
            claude.write(path, data)


def test_a_list_has_one_row_for_states_that_go_on_from_each_other(claude, archive):
    id = claude.session(40, sidecars=False)
    whole = an_earlier_state_in_a_later_run(claude, id, bytes_of(claude)[transcript(id)])
    assert [row["size"] for row in retain("archive", "list", "--json").json["sessions"]] == [len(whole)]


def test_a_run_that_is_named_gives_its_own_state_and_names_the_whole_one(claude, archive):
    id = claude.session(40, sidecars=False)
    start = bytes_of(claude)[transcript(id)]
    an_earlier_state_in_a_later_run(claude, id, start)
    last_run = max(archive.glob("runs/*")).name
    (warning,) = (each for each in retain("undo", last_run, "--yes", "--json").json["warnings"] if "lacks" in each)
    assert "with text that this one lacks" in warning
    assert bytes_of(claude) == {transcript(id): start}
    run_printed(warning.splitlines()[-1], "--yes")
    assert b"the last word" in bytes_of(claude)[transcript(id)]


@pytest.mark.parametrize("words", [("archive", "restore", "ID"), ("resume", "ID"), ("undo",), ("undo", "--all")])
def test_where_two_states_have_parted_each_command_names_both(claude, archive, home, words):
    id = claude.session(60, "the long beginning", sidecars=False)
    first_run = apply().parent.name
    claude.write(transcript(id), message(40, "a fragment"), days=40), apply()
    assert len(retain("archive", "list", "--json").json["sessions"]) == 2
    assert f"--run {first_run}" in retain("show", id).out + retain("show", id).err
    done = retain(*(word.replace("ID", id) for word in words), "--yes", "--json").json
    (advice,) = (warning.splitlines()[-1] for warning in done["warnings"] if "text that this one lacks" in warning)
    run_printed(advice, "--yes")
    assert b"the long beginning" in (home / "other" / transcript(id)).read_bytes()


def test_an_earlier_version_has_the_same_number_everywhere_also_after_its_session_has_moved(claude, archive, home):
    id = claude.session(1, "version one", sidecars=False)
    for text in ("version two", "version three"):
        copy(), claude.write(transcript(id), message(1, text))
    copy(), claude.write(transcript(id), bytes_of(claude)[transcript(id)]), apply("--older-than", "0h")
    for back, text in ((1, "version two"), (2, "version one")):
        assert retain("show", id, "--earlier", back, "--json").json["messages"][0]["text"] == text
        assert f"--earlier {back}" in results(f'"{text}"')[0]["command"]
        retain("archive", "restore", id, "--earlier", back, "--to", home / text, "--yes")
        assert text.encode() in (home / text / transcript(id)).read_bytes()


def parted_in_two_runs(claude):
    id = claude.session(60, "the long beginning", sidecars=False)
    first_run = apply().parent.name
    claude.write(transcript(id), message(40, "a fragment"), days=40), apply()
    return id, first_run


def test_resume_by_words_brings_the_state_that_has_them(claude, archive):
    id, _ = parted_in_two_runs(claude)
    retain("resume", "long", "beginning", "--yes", "--json")
    assert b"the long beginning" in bytes_of(claude)[transcript(id)]


def test_the_advice_after_a_conflict_gives_the_state_that_was_asked_for(claude, archive, home):
    id, first_run = parted_in_two_runs(claude)
    retain("archive", "restore", id, "--yes")
    said = retain("undo", first_run, "--yes", code=3).out
    run_printed(next(line for line in said.splitlines() if "--to archived" in line), "--yes")
    assert b"the long beginning" in (home / "archived" / transcript(id)).read_bytes()


def test_a_list_has_a_row_for_the_earlier_version_in_a_copy(claude, archive):
    id = claude.session(2, "the long beginning", sidecars=False)
    copy(), (first := len(bytes_of(claude)[transcript(id)])), claude.write(transcript(id), message(1, "new")), copy()
    assert [row["size"] for row in retain("archive", "list", "--json").json["sessions"]].count(first) == 1
    assert "--earlier 1" in retain("archive", "list", "--sessions").out


@pytest.mark.parametrize("is_in_place", [True, False])
def test_a_session_that_was_archived_under_a_name_since_undone_is_there_once(claude, archive, home, is_in_place):
    old, new = home / "app", home / "shop"
    project(claude, old, ["a"])
    id = claude.session(40, cwd=str(old), sidecars=False)
    old.rename(new), move(old, new), apply("--keep-last", "0")
    if is_in_place:
        retain("undo", "--yes")
    retain("move", "--undo", "--yes"), new.rename(old)
    retain("archive", "restore", id, "--yes")
    assert (sessions_of(claude, old), sessions_of(claude, new)) == ({id}, set())


def test_a_message_that_was_added_after_a_restore_survives_a_move_and_a_loss(claude, archive, home):
    old, new = home / "app", home / "shop"
    project(claude, old, ["a"])
    id = claude.session(40, cwd=str(old))
    apply("--keep-last", "0"), retain("archive", "restore", id, "--yes")
    with (claude / f"projects/{slug(old)}/{id}.jsonl").open("ab") as file:
        file.write(message(0, "the last word", cwd=str(old)))
    copy(), old.rename(new), move(old, new)
    (place := claude / f"projects/{slug(new)}/{id}.jsonl").unlink()
    copy(), retain("archive", "restore", id, "--yes")
    assert b"the last word" in place.read_bytes()


@pytest.mark.parametrize("is_copied_in_between", [False, True])
def test_a_transcript_rewritten_after_a_move_is_newer_than_its_old_folders(claude, archive, home, is_copied_in_between):
    old, new = home / "app", home / "shop"
    project(claude, old, ["a"])
    id = claude.session(3, "the long beginning " * 20, cwd=str(old), sidecars=False)
    copy(), old.rename(new), move(old, new)
    if is_copied_in_between:
        copy()
    place = claude.write(f"projects/{slug(new)}/{id}.jsonl", rewritten := message(1, "anew", cwd=str(new)), days=1)
    copy(), place.unlink()
    retain("archive", "restore", id, "--yes")
    assert place.read_bytes() == rewritten
