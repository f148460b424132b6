import pytest
from msgspec import UNSET
from msgspec.structs import replace

from archives import S
from retain.archive import manifest
from retain.base import formats
from transcripts import Transcript, run_printed
from world import ANYWHERE, APP, P, apply, message, retain


def test_list_and_show_say_what_was_approved_and_what_is_there(claude, archive):
    claude.session(40, "why is [bold] the build red")
    claude.write(f"{P}/{S}.jsonl", message(40) + b'{"type":"custom-title","customTitle":"Release"}\n')
    run = apply().parent.name
    assert run in retain("archive", "list").out
    assert "Release" in retain("archive", "list", "--sessions").out
    shown = retain("archive", "show", run[:12]).out
    assert all(text in shown for text in ("with --yes", "Move 2 sessions, 5 files", APP, "why is [bold] the build red"))


def test_files_with_an_id_and_no_transcript_are_no_sessions(claude, archive):
    claude.session(40)
    for digit in "123":
        claude.write(f"todos/{S[:-1]}{digit}-agent.json", days=40)
    apply()
    listed = retain("archive", "list", "--json").json
    assert len(listed["sessions"]) == len(listed["runs"][0]["sessions"]) == 1
    assert retain("archive", "list").out.splitlines()[1].split()[2:4] == ["1", "7"]


def test_two_sessions_with_one_id_are_both_listed_and_search_restores_the_one_that_matched(claude, archive):
    for days, text in ((50, "apples"), (40, "pears and more")):
        Transcript(claude, days, id=S).user(text), apply()
    assert [each["title"] for each in retain("archive", "list", "--json").json["sessions"]] == [
        "pears and more",
        "apples",
    ]
    run_printed(retain("archive", "search", "apples").out.splitlines()[-1], "--yes")
    assert b"apples" in (claude / f"{P}/{S}.jsonl").read_bytes()


def test_a_session_that_was_restored_and_went_on_is_listed_once(claude, archive, wait):
    session = Transcript(claude, 40).user("apples")
    apply(), retain("undo", "--yes"), session.user("more"), wait(30), apply()
    assert len(retain("archive", "list", "--json").json["sessions"]) == 1


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_wrong_title_that_an_earlier_release_recorded_is_not_shown(claude, archive, is_indexed):
    Transcript(claude, 40).user("its own")
    path = apply()
    record = manifest.read(path)
    wrong = [replace(record.sessions[0], title="Of another")]
    formats.write_json(path, replace(record, sessions=wrong, has_parsed_titles=UNSET).sealed())
    if is_indexed:
        retain("search")
    for words in (["list", "--sessions"], ["list", "--json"], ["search", "own", "--json"], ["show", path]):
        out = retain("archive", *words).out
        assert record.sessions[0].id[:8] in out and "Of another" not in out


def test_an_archive_that_was_used_once_and_is_away_is_named(claude, archive, home):
    claude.session(40), apply()
    claude.session(40), apply("--archive", home / "usb", *ANYWHERE)
    (home / "usb").rename(home / "away")
    for words, code in ((["list"], 0), (["search", "hello"], 0), (["verify"], 3)):
        assert str(home / "usb") in retain("archive", *words, code=code).out
    assert len(retain("archive", "search", "hello", "--since", "90d", "--json").json["results"]) == 1
    (home / "away").rename(home / "usb"), archive.rename(home / "away")
    for words in (["list"], ["search", "hello"], ["verify"]):
        retain("archive", *words, code=10)
