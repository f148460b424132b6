from datetime import timedelta

import pytest

from retain.base import units
from schedules import install, state
from world import ANYWHERE, P, configure, on_this_system, retain


def test_a_run_that_moves_nothing_says_why_and_until_when(claude, archive):
    claude.session(4)
    install()
    retain("schedule", "run")
    assert state() == "working"
    assert f"eligible on {units.day(units.now() + timedelta(days=10))}" in retain("schedule", "status").out


@pytest.mark.parametrize(
    ("approved", "edited", "shown"),
    [
        ("", "older_than = '3d'", "the window is now 3 days, and was 14 days"),
        ("", "[projects.app]\nolder_than = '3d'", "project app is now 3 days"),
        ("", "[rules.transcripts]\nolder_than = '3d'", "rule transcripts is now 3 days"),
        ("", "[rules.logs]\nverdict = 'byproduct'\npatterns = ['*.log']", "now also names *.log"),
        ("[projects.b]\nolder_than = 'forever'", "", "was for ever"),
        ("[rules.mine]\nverdict = 'knowledge'\npatterns = ['/paste-cache/']", "", "no longer protects"),
    ],
)
def test_a_widened_policy_moves_only_what_was_approved(claude, archive, approved, edited, shown):
    plain = configure("").read_text()
    configure(approved)
    install()
    old = claude.session(40)
    claude.session(5), claude.session(40, cwd=on_this_system("/w/b")), claude.write("a.log", days=40)
    claude.write("paste-cache/0123abcd.txt", days=40)
    was_approved = retain("plan", "--json").paths
    configure("").write_text(plain + edited)
    beyond = retain("plan", "--json").paths - was_approved
    assert beyond
    assert state() == "needs-approval"
    retain("schedule", "run")
    assert beyond <= set(claude.contents())
    assert not (claude / P / f"{old}.jsonl").exists()
    assert state() == "needs-approval"
    assert shown in install().out
    retain("schedule", "run")
    assert not beyond & set(claude.contents())
    assert state() == "working"


def test_a_widening_that_only_the_sessions_show_needs_approval_too(claude, archive):
    configure(f"[projects.'{on_this_system('/w')}']\nolder_than = 'forever'")
    install()
    claude.session(40, cwd=on_this_system("/w/b"))
    configure("[projects.b]\nolder_than = '20d'")
    retain("schedule", "run")
    assert len(claude.contents()) == 4
    assert state() == "needs-approval"


@pytest.mark.parametrize(
    "edit",
    ["older_than = '60d'", "[projects.app]\nolder_than = 'forever'", "[rules.transcripts]\nolder_than = '60d'"],
)
def test_narrowing_needs_no_approval_and_holds_at_once(claude, archive, edit):
    install()
    claude.session(40)
    configure(edit)
    retain("schedule", "run")
    assert len(claude.contents()) == 4
    assert state() == "working"


def test_another_archive_moves_nothing(claude, archive, home):
    install()
    claude.session(40)
    retain("init", "--archive", home / "other", *ANYWHERE, "--yes")
    retain("schedule", "run", code=1)
    assert len(claude.contents()) == 4
    assert state() == "needs-approval"
