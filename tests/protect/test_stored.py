"""The verdict compares what the archive should hold with what it does, and damage is found and mended in time."""

import os
import shlex
import shutil
from unittest import mock

import pytest
from moves import become, configure_remotes, needs_rclone, project

from copies import add_line, bytes_of, copy, transcript
from notes import install_hooks
from retain.base import own_folders
from retain.housekeeping import read_back
from schedules import install
from setups import checks, run_fix
from world import ANYWHERE, P, apply, contents, message, read_json, retain


def stored():
    return checks()["stored"]


def verify(*words, code=0):
    return retain("archive", "verify", "--json", *words, code=code).json


def zero(file):
    status = file.stat()
    file.chmod(0o600), file.write_bytes(bytes(status.st_size))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def replica(claude, archive, home, quick_rclone):
    configure_remotes(home / "vault")
    retain("init", "--replica", f"plain:{home / 'cloud'}", "--allow-unencrypted", "--copy-recent", "--yes")
    return home / "cloud"


DAMAGE = {
    "all runs": lambda run: shutil.rmtree(run.parent),
    "the manifest": lambda run: (run / "manifest.json").unlink(),
    "half of the manifest": lambda run: os.truncate(run / "manifest.json", 300),
    "its files": lambda run: shutil.rmtree(run / "files"),
}


@pytest.mark.parametrize("what", DAMAGE)
def test_a_run_that_is_lost_is_named_at_once_until_the_loss_is_accepted(claude, archive, what):
    id = claude.session(40)
    run = apply().parent
    assert (stored()["ok"], "1 run" in stored()["why"]) == (True, True)
    DAMAGE[what](run)
    assert (stored()["ok"], run.name in stored()["why"], id[:8] in stored()["why"]) == (False, True, True)
    assert [(each["part"], each["sessions"]) for each in verify(code=1)["lost"]] == [(f"runs/{run.name}", [id])]
    claude.session(40), apply()
    assert "--accept-loss" in stored()["fix"]
    retain("archive", "verify", "--accept-loss", code=1)
    assert (run_fix("stored")["ok"], verify()["ok"]) == (True, True)


def test_a_session_start_names_a_loss_once(claude, archive, memory):
    install_hooks(), claude.session(40)
    shutil.rmtree(run := apply().parent)
    assert run.name in memory.hook("SessionStart")["systemMessage"]
    assert memory.hook("SessionStart") == {}


def test_what_was_there_before_is_taken_as_found_once(claude, archive):
    claude.session(40)
    run = apply().parent
    shutil.rmtree(own_folders.data_dir() / "expected")
    assert (stored()["ok"], "as found" in stored()["why"]) == (True, True)
    shutil.rmtree(run)
    assert stored()["ok"] is False


@pytest.mark.parametrize("command", ["prune", "forget"])
def test_what_any_machine_takes_out_is_no_loss(claude, archive, home, monkeypatch, wait, command):
    moved, swept = claude.session(40), claude.session(1)
    copy(), (claude / transcript(swept)).unlink(), stored(), wait(1)
    with monkeypatch.context() as elsewhere:
        become(elsewhere, home.parent / "bo", "desktop").root.mkdir()
        retain("init", "--archive", archive, *ANYWHERE, "--yes")
        if command == "prune":
            retain("archive", "prune", "--older-than", "0d", "--session", swept, "--yes")
        else:
            retain("archive", "forget", moved, "--yes"), retain("archive", "forget", swept, "--yes")
    assert not list(archive.glob("**/*-*.jsonl"))
    assert (stored()["ok"], verify()["ok"]) == (True, True)


def test_a_forget_that_was_cut_short_is_no_loss(claude, archive, monkeypatch):
    id, _ = claude.session(40), claude.session(40)
    apply(), monkeypatch.setattr("retain.archive.forgetting._strike_from", mock.Mock(side_effect=KeyboardInterrupt))
    retain("archive", "forget", id, "--yes", code=130)
    assert (list(archive.glob(f"runs/**/{id}.jsonl")), stored()["ok"]) == ([], True)


def test_a_copy_that_gives_way_to_a_run_is_no_loss(claude, archive):
    id = claude.session(1)
    copy(), add_line(claude, id, "more", days=1), apply("--older-than", "1h")
    assert (stored()["ok"], "copy" in stored()["why"]) == (True, False)


def test_a_copy_whose_removal_was_cut_short_is_no_loss(claude, archive, monkeypatch):
    claude.session(1), copy()
    with monkeypatch.context() as patch:
        patch.setattr("retain.archive.copies.commit.commit", mock.Mock(side_effect=KeyboardInterrupt))
        retain("apply", "--older-than", "1h", "--yes", code=130)
    assert stored()["ok"] and list(archive.glob("copies/*/*/record.json"))
    retain("apply", "--yes")
    assert (list(archive.glob("copies/*/*/record.json")), stored()["ok"]) == ([], True)


def test_a_run_that_was_moved_to_another_archive_is_expected_there(claude, archive, home):
    claude.session(40)
    run = apply().parent
    retain("init", "--archive", home / "second", *ANYWHERE, "--yes")
    run.rename(moved := home / "second/runs" / run.name)
    assert (stored()["ok"], verify()["ok"]) == (True, True)
    shutil.rmtree(moved)
    assert [each["part"] for each in verify(code=1)["lost"]] == [f"runs/{run.name}"]


def test_an_earlier_archive_that_was_deleted_is_not_called_fine(claude, archive, home):
    claude.session(40), apply()
    retain("init", "--archive", home / "second", *ANYWHERE, "--yes")
    shutil.rmtree(archive)
    assert (stored()["ok"], str(archive) in stored()["why"]) == (None, True)
    retain("archive", "verify", "--accept-loss", "--archive", archive, "--yes")
    assert (stored()["ok"], verify()["ok"]) == (True, True)


def test_a_mirror_that_is_gone_is_named_and_made_again(claude, archive, home):
    project(claude, home / "app", ["a"]), install(), retain("schedule", "run")
    for mend in (lambda: run_fix("stored"), lambda: retain("apply", "--yes")):
        shutil.rmtree(archive / "history")
        assert "mirror" in stored()["why"]
        mend()
        assert (stored()["ok"], bool(list(archive.glob("history/*/refs/heads/*")))) == (True, True)


@pytest.mark.parametrize("compress", ["--compress", "--no-compress"])
def test_a_copy_full_of_zeros_is_mended_from_its_source_by_the_next_run(claude, archive, home, compress):
    retain("init", compress, "--copy-recent", "--schedule", "--yes")
    id = claude.session(1)
    copy(), add_line(claude, id, "more"), copy()
    zero(next(archive.glob(f"copies/**/{id}.jsonl*")))
    assert "Mended" in retain("schedule", "run").out
    retain("archive", "restore", id, "--to", home / "back", "--yes")
    assert (home / "back" / transcript(id)).read_bytes() == bytes_of(claude)[transcript(id)]
    assert (verify()["ok"], len(list(archive.glob("set-aside/**/*.jsonl*")))) == (True, 1)
    retain("archive", "forget", id, "--yes")
    assert not list(archive.glob("set-aside/**/*.jsonl*"))


def test_a_source_with_other_bytes_mends_nothing(claude, archive):
    id = claude.session(40, "the old words", sidecars=False)
    old = bytes_of(claude)[transcript(id)]
    file = next(apply().parent.glob("files/**/*.jsonl"))
    zero(file), claude.write(transcript(id), old.replace(b"old", b"new"))
    assert "has a loss" in retain("apply", "--older-than", "90d", "--yes").out
    assert (file.read_bytes(), stored()["ok"]) == (bytes(len(old)), False)


def test_a_copy_that_was_lost_and_begun_anew_is_a_loss_if_it_had_more(claude, archive):
    grown, rewritten = claude.session(1, sidecars=False), claude.session(1, sidecars=False)
    copy(), claude.write(transcript(rewritten), message(0, "another beginning " * 20)), copy()
    shutil.rmtree(archive / "copies"), add_line(claude, grown, "more"), copy()
    assert [each["sessions"] for each in verify(code=1)["lost"]] == [[rewritten]]


@needs_rclone
def test_a_damaged_file_of_a_run_is_mended_from_the_replica_by_the_next_apply(claude, archive, replica):
    claude.session(40)
    file = next(apply().parent.glob("files/**/out.txt"))
    whole = file.read_bytes()
    retain("archive", "push"), zero(file)
    assert "Mended" in retain("apply", "--yes").out
    assert (file.read_bytes(), stored()["ok"]) == (whole, True)


@needs_rclone
@pytest.mark.parametrize("what", ["all runs", "half of the manifest"])
def test_the_fix_fetches_what_has_gone_from_the_replica(claude, archive, replica, what):
    claude.session(40), (swept := claude.session(1))
    run = apply().parent
    retain("archive", "push"), (claude / transcript(swept)).unlink()
    before = {name: data for top in ("runs", "copies") for name, (data, _, _) in contents(archive / top).items()}
    DAMAGE[what](run), shutil.rmtree(archive / "copies")
    assert run_fix("stored")["ok"] is True
    assert before == {
        name: data for top in ("runs", "copies") for name, (data, _, _) in contents(archive / top).items()
    }


@needs_rclone
def test_a_loss_that_was_accepted_does_not_keep_the_rest_of_its_copy_from_the_replica(claude, archive, replica):
    id = claude.session(1, sidecars=False)
    copy(), retain("archive", "push"), zero(next(archive.glob("copies/**/*.jsonl")))
    claude.write(transcript(id), message(0, "anew")), verify("--accept-loss", "--yes"), copy()
    retain("archive", "push", "--thorough")
    assert {b"hello" in file.read_bytes() for file in replica.glob("copies/**/*.jsonl")} == {True, False}


def test_each_run_reads_the_slice_that_is_oldest_and_all_is_read_within_a_month(claude, archive, monkeypatch, wait):
    monkeypatch.setattr(read_back, "LEAST_SLICE", 1)
    for _ in range(3):
        claude.session(40), claude.session(40), apply()
    zero(max(archive.glob("runs/*/files/**/out.txt")))
    days = next(day for day in range(1, 40) if wait(1) or "has a loss" in retain("apply", "--yes").out)
    assert 5 < days <= 30


def test_an_archive_that_was_not_read_for_long_is_not_fine(claude, archive, wait):
    claude.session(40), apply(), wait(40)
    assert (stored()["ok"], run_fix("stored")["ok"]) == (False, True)


def test_a_stray_file_is_named_and_is_no_damage(claude, archive):
    claude.session(40), claude.session(1), copy()
    places = [*archive.glob("runs/*"), archive / "runs", *archive.glob("copies/*/*-*")]
    for place in places:
        (place / "notes.txt").write_text("mine"), (place / ".DS_Store").write_text("x")
    named = {(each["kind"], each["path"]) for each in verify()["problems"]}
    assert (named, stored()["ok"]) == ({("stray", str(place / "notes.txt")) for place in places}, True)


def test_pins_hold_after_the_state_is_lost(claude, archive):
    id = claude.session(40)
    retain("pin", id), (own_folders.data_dir() / "state.json").unlink()
    retain("apply", "--yes"), retain("apply", "--yes")
    assert (claude / P / f"{id}.jsonl").exists()
    assert read_json(next(archive.glob("pins/*")))["sessions"] == [id]
    retain("unpin", id), apply()
    assert not (claude / P / f"{id}.jsonl").exists()


def test_one_disk_can_be_accepted_and_the_first_line_still_says_so(claude, memory, drives, home):
    retain("init", "--archive", home / "archive", *ANYWHERE, "--copy-recent", "--schedule", "--hooks", "--yes")
    retain("schedule", "run"), memory.hook("SessionStart")
    retain("status", "--check", code=1)
    retain("init", "--accept-one-disk", "--yes")
    assert retain("status", "--check").out.startswith("Protected, but not against the loss of a disk.")


def test_a_file_that_is_put_back_is_watched_again_though_its_loss_was_accepted(claude, archive):
    claude.session(40, sidecars=False)
    file = next(apply().parent.glob("files/**/*.jsonl"))
    whole = file.read_bytes()
    zero(file), verify("--accept-loss", "--yes"), file.write_bytes(whole), verify(), file.unlink()
    assert (stored()["ok"], "--accept-loss" in stored()["fix"]) == (False, True)


def test_a_mirror_that_was_emptied_is_named_and_filled(claude, archive, home):
    project(claude, home / "app", ["a"]), copy()
    for folder in ("objects", "refs/heads"):
        shutil.rmtree(place := next(archive.glob(f"history/*/{folder}"))), place.mkdir()
    assert (run_fix("stored")["ok"], checks()["history"]["ok"]) == (True, True)


@needs_rclone
def test_an_archive_that_was_deleted_whole_comes_back_by_the_fix(claude, archive, replica):
    id = claude.session(40)
    apply(), retain("archive", "push"), stored(), shutil.rmtree(archive)
    retain(*shlex.split(stored()["fix"])[1:], *ANYWHERE, "--yes")
    assert (stored()["ok"], "hello" in retain("show", id).out) == (True, True)
