import json
import os
import shutil
import time

import pytest

from copies import add_line, bytes_of, transcript
from transcripts import run_printed
from world import ANYWHERE, APP, DAY, Keyboard, P, apply, configure, contents, message, posix, read_json, retain


@pytest.mark.parametrize("flags", [(), ("--compress",)])
def test_undo_brings_back_bytes_modes_and_times_and_can_run_twice(claude, archive, flags):
    id = claude.session(20)
    (claude / P / f"{id}.jsonl").chmod(0o440)
    claude.write(f"{P}/{id}/tool-results/empty", b"", days=20)
    claude.write(f"{P}/{id}/tool-results/large", os.urandom(700_000), days=20)
    before = claude.contents()
    run = apply(*flags).parent
    assert claude.contents() == {}
    stored = contents(run / "files")
    assert retain("undo", "--yes", "--json").json["restored"] == 6
    assert retain("undo", "--json").json["present"] == 6
    assert claude.contents() == before
    assert contents(run / "files") == stored


def test_the_manifest_alone_is_enough_on_another_machine(claude, archive, home):
    claude.session(20)
    before = claude.contents()
    run = shutil.copytree(apply().parent, home / "copied")
    (run / "journal.jsonl").unlink()
    for gone in (archive, home / ".config", home / ".local"):
        shutil.rmtree(gone)
    retain("undo", run / "manifest.json", "--claude-dir", home / "new", "--yes")
    assert contents(home / "new") == before


def test_a_bare_undo_takes_the_last_run_of_this_folder(claude, archive, home):
    first = claude.session(40)
    earlier = apply().parent.name
    second = claude.session(40)
    apply()
    type(claude)(home / "other").session(40)
    apply("--claude-dir", home / "other")
    retain("undo", "--yes")
    assert [(claude / P / f"{id}.jsonl").exists() for id in (first, second)] == [False, True]
    retain("undo", earlier[:-3], "--yes")
    assert (claude / P / f"{first}.jsonl").exists()


def test_undo_never_overwrites(claude, archive):
    id = claude.session(20)
    apply()
    other = claude.write(f"{P}/{id}.jsonl", "written since")
    assert "a different file is there" in retain("undo", "--yes", code=3).out
    assert other.read_text() == "written since"
    assert len(claude.contents()) == 4


def test_undo_asks(claude, archive):
    claude.session(20)
    apply()
    retain("undo", code=1)
    assert claude.contents() == {}


@pytest.mark.parametrize(
    "path", ["../outside", "{home}/outside", f"{P}/memory/a.md", "settings.json", "hooks/run.sh", "a/../../outside", ""]
)
def test_no_manifest_can_write_outside_or_over_the_floor(claude, archive, home, path):
    claude.session(20)
    manifest = apply()
    record = read_json(manifest)
    record["files"][0]["path"] = path.format(home=home)
    record["policy"]["rules"]["all"] = {"verdict": "byproduct", "patterns": ["**"]}
    manifest.write_text(json.dumps(record))
    assert "edited or damaged" in retain("undo", "--yes", code=3).out
    assert len(claude.contents()) == 3
    assert not (home / "outside").exists()


@posix
def test_undo_follows_no_link(claude, archive, home):
    id = claude.session(20)
    apply()
    (home / "outside").mkdir()
    os.symlink(home / "outside", claude / P / id)
    assert "is a link" in retain("undo", "--yes", code=3).out
    assert contents(home / "outside") == {}


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b'{"version": 1}', b"[" * 100_000], ids=range(5))
def test_a_damaged_manifest_is_named_and_no_earlier_run_is_taken_for_it(claude, archive, data):
    claude.session(20), apply()
    claude.session(20)
    manifest = apply()
    manifest.write_bytes(data)
    assert str(manifest) in retain("undo", "--yes", code=1).err
    assert claude.contents() == {}


def test_restored_sessions_are_held_for_one_window(claude, archive, monkeypatch):
    from datetime import timedelta

    from retain.base import units

    id = claude.session(20)
    apply()
    retain("undo", "--yes")
    assert [kept["reason"] for kept in retain("plan", "--json").json["kept"]] == ["held"]
    later = units.now() + timedelta(days=14, minutes=1)
    monkeypatch.setattr(units, "now", lambda: later)
    assert retain("plan", "--json").sessions == {id}


def test_undo_warns_of_the_sweep_and_touch_prevents_it(claude, archive):
    id = claude.session(40)
    apply()
    assert "next sweep will take 4 files" in retain("undo", "--yes", "--no-touch").out
    os.utime(claude / P / id, (0, 10**9))
    assert "next sweep" not in retain("undo", "--yes", "--touch").out
    assert all(path.stat().st_mtime > time.time() - 600 for path in claude.root.rglob("*"))


def test_undo_with_no_run_says_so(claude, archive):
    assert "No run has moved anything" in retain("undo", "--yes", code=1).err
    assert "no run 'nope'" in retain("undo", "nope", "--yes", code=1).err


def test_undo_to_another_folder(claude, archive, home):
    claude.session(40)
    before = claude.contents()
    apply()
    retain("undo", "--to", claude / P / "memory", "--yes", code=1)
    retain("undo", "--to", home / "look", "--yes")
    assert (contents(home / "look"), claude.contents()) == (before, {})


def ages(claude, *ids):
    """Of these transcripts, in days."""
    return [(time.time() - next(claude.root.glob(f"projects/*/{id}.jsonl")).stat().st_mtime) / DAY for id in ids]


def test_only_what_the_sweep_would_take_gets_fresh_times_and_in_its_old_order(claude, archive):
    old = [claude.session(days) for days in (40, 90, 60)]
    young = claude.session(20, cwd=APP + "2")
    before = claude.contents()
    apply()
    assert "Warning" not in retain("undo", "--yes").out
    after = claude.contents()
    assert {path: after[path] for path in after if young in path} == {p: before[p] for p in before if young in p}
    assert all(mtime / 1e9 > time.time() - 600 for path, (*_, mtime) in after.items() if young not in path)
    first, third, second = ages(claude, *old)
    assert first < second < third


def test_nothing_is_freshened_under_a_long_period_or_for_the_desktop_app(claude, archive):
    configure("keep_desktop_sessions = false")
    claude.session(40, sidecars=False, entrypoint="claude-desktop")
    before = claude.contents()
    apply(), retain("undo", "--yes")
    assert claude.contents() == before
    claude.settings(cleanupPeriodDays=3650), claude.session(400)
    before = claude.contents()
    apply(), retain("undo", "--yes")
    assert claude.contents() == before


@pytest.mark.parametrize("newest_days", [5, 20, 35])
def test_continue_picks_the_same_session_after_an_undo(claude, archive, home, newest_days):
    """At 20 days it comes back with the others. At 35 it has stayed, and the sweep would take it too."""
    newest, old, older = (claude.session(days, cwd=str(home)) for days in (newest_days, 40, 50))
    apply(*["--keep-last", "0"] * (newest_days == 20)), retain("undo", "--yes")
    after = ages(claude, newest, old, older)
    assert after[0] < after[1] < after[2] < 21
    assert after[0] == pytest.approx(newest_days % 35, abs=0.01)


def test_a_short_stay_is_said(claude, archive):
    claude.session(27), claude.session(40)
    apply()
    assert "will take some of these from" in retain("undo", "--yes").out


def test_all_gives_each_session_in_its_newest_state(claude, archive):
    grown, once = claude.session(90), claude.session(80)
    oldest = apply()
    retain("archive", "restore", grown, "--yes"), retain("unpin", grown)
    add_line(claude, grown, days=50), claude.write(f"{P}/{grown}/tool-results/later.txt", days=50)
    newest_state = bytes_of(claude)
    apply()
    retain("undo", oldest, "--yes")  # the stale state is now in place
    stale = bytes_of(claude)
    assert retain("undo", "--all", "--yes", "--json").json["restored"] == 2
    assert bytes_of(claude) == stale | newest_state
    assert any(once in path for path in stale)
    assert retain("undo", "--all", "--json").json["restored"] == 0


def test_all_prefers_the_longer_state_to_the_later_run(claude, archive):
    id = claude.session(40, sidecars=False)
    start = bytes_of(claude)
    add_line(claude, id, days=35)
    whole = bytes_of(claude)
    apply()
    claude.write(transcript(id), start[transcript(id)], days=40), apply()
    retain("undo", "--all", "--yes")
    assert bytes_of(claude) == whole


def test_all_leaves_a_session_that_has_gone_on(claude, archive):
    id = claude.session(40)
    claude.write(f"todos/{id}.json", "[1]", days=40)
    apply(), retain("undo", "--yes")
    add_line(claude, id), claude.write(f"todos/{id}.json", "[2]")
    before = claude.contents()
    assert retain("undo", "--all", "--json").json["problems"] == []
    assert claude.contents() == before


def test_all_names_the_state_that_a_transcript_begun_anew_lacks(claude, archive, home):
    id = claude.session(60, "the long beginning", sidecars=False)
    apply()
    claude.write(transcript(id), message(40, "a fragment"), days=40), apply()
    (warning,) = retain("undo", "--all", "--yes", "--json").json["warnings"]
    run_printed(warning.splitlines()[-1], "--yes")
    assert b"the long beginning" in (home / "other" / transcript(id)).read_bytes()


def test_all_says_that_an_earlier_archive_is_away(claude, archive, home):
    claude.session(40), apply("--archive", home / "other", *ANYWHERE)
    claude.session(40), apply()
    (home / "other").rename(home / "away")
    assert "is not there" in retain("undo", "--all", "--yes", code=3).out
    assert len(claude.contents()) == 4


@pytest.mark.parametrize("kept_bytes", [0, 40])
@pytest.mark.parametrize("flags", [(), ("--compress",)])
def test_a_file_that_is_the_start_of_the_archived_one_is_completed(claude, archive, flags, kept_bytes):
    id = claude.session(20, "words " * 100_000)
    before = claude.contents()
    apply(*flags)
    claude.write(transcript(id), before[transcript(id)][0][:kept_bytes])
    assert "1 only to complete" in retain("undo", "--yes").out
    assert claude.contents() == before


@pytest.mark.parametrize("what", ["open", "written to", "damaged"])
def test_a_start_is_left_as_it_is_if_anything_is_in_doubt(claude, archive, what):
    id = claude.session(20, sidecars=False)
    start = bytes_of(claude)[transcript(id)][:40]
    stored = apply().parent / "files" / transcript(id)
    claude.write(transcript(id), start)
    meanwhile = {
        "open": lambda: claude.mark_live(id),
        "written to": lambda: claude.write(transcript(id), start + b"new"),
        "damaged": lambda: stored.write_bytes(stored.read_bytes()[:-3] + b"xx\n"),
    }
    retain("undo", stdin=Keyboard("y\n", meanwhile[what]), code=3)
    assert (claude / transcript(id)).read_bytes() == start + b"new" * (what == "written to")
