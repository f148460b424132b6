"""Records that a clock wrote while it was 400 days ahead."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from retain.base import units
from schedules import install, state
from world import P, apply, message, retain


@pytest.fixture
def clock_ahead(monkeypatch):
    @contextmanager
    def clock_ahead():
        right = units.now
        with monkeypatch.context() as patch:
            patch.setattr(units, "now", lambda: right() + timedelta(days=400))
            yield

    return clock_ahead


def said(result):
    return " ".join((result.out + result.err).split())


def test_a_run_from_the_future_is_no_sign_of_life(claude, archive, clock_ahead, wait):
    install()
    with clock_ahead():
        retain("schedule", "run")
    wait(60)
    assert state() == "overdue"
    assert "by a wrong clock" in said(retain("schedule", "status", code=1))
    retain("schedule", "run")
    assert state() == "working"


def test_a_schedule_that_was_installed_in_the_future_is_judged_by_its_runs(claude, archive, clock_ahead, wait):
    with clock_ahead():
        install()
    assert state() == "overdue"
    retain("schedule", "run")
    assert state() == "working"
    wait(60)
    assert state() == "overdue"


def test_a_bare_undo_takes_the_real_run_that_came_later(claude, archive, clock_ahead):
    claude.session(40)
    with clock_ahead():
        wrong = apply().parent.name
    claude.session(40)
    before, real = claude.contents(), apply().parent.name
    assert [run["run"] for run in retain("archive", "list", "--json").json["runs"]] == [real, wrong]
    assert f"run {wrong}" in said(retain("undo", "--yes", "--no-touch"))
    assert claude.contents() == before


def test_a_bare_undo_takes_the_wrongly_dated_run_if_its_files_show_that_it_came_later(
    claude, archive, clock_ahead, wait
):
    claude.session(40)
    apply()
    wait(2)
    claude.session(-1)
    before = claude.contents()
    with clock_ahead():
        apply()
    retain("undo", "--yes")
    assert claude.contents() == before


def test_a_restore_takes_the_session_as_it_was_archived_last(claude, archive, clock_ahead, wait):
    id = claude.session(40)
    transcript = claude / P / f"{id}.jsonl"
    with clock_ahead():
        apply()
    retain("undo", "--yes")
    transcript.write_bytes(resumed := transcript.read_bytes() + message(0, "resumed"))
    wait(20)
    apply()
    retain("archive", "restore", id, "--yes")
    assert transcript.read_bytes() == resumed


def test_an_earlier_run_with_a_later_date_does_not_let_a_restored_session_be_pruned(claude, archive, clock_ahead, wait):
    claude.session(40)
    with clock_ahead():
        apply()
    retain("undo", "--yes")
    wait(20)
    apply()
    wait(1)
    retain("undo", "--yes")
    wait(20)
    assert "it holds the restored" in said(retain("archive", "prune", "--older-than", "1d", "--yes"))
    assert len(list(archive.glob("runs/*"))) == 2


def test_a_hold_from_the_future_ends_after_one_window(claude, archive, clock_ahead, wait):
    claude.session(40)
    apply()
    with clock_ahead():
        retain("undo", "--yes")
    assert retain("apply", "--yes", "--json").json["moved_files"] == 0
    wait(15)
    assert retain("apply", "--yes", "--json").json["moved_files"] == 4


def test_a_session_from_the_future_stays_and_is_named(claude):
    id = claude.session(-400)
    planned = retain("plan", "--json").json
    assert planned["files"] == []
    assert any("in the future" in warning and id in warning for warning in planned["warnings"])
