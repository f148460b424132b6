"""A fork needs the files of its ancestors, and a session and its subagents need each other."""

import shutil
from datetime import UTC, datetime

import pytest

from other_agents import CODEX
from retain.archive import copier, trash
from schedules import install
from world import apply, configure, posix, read_json, retain

pytestmark = pytest.mark.usefixtures("archive")
PART = "11111111-2222-7333-8444-555555555555"


def moving(*words):
    return retain("plan", *CODEX, *words, "--json").sessions


def chain(codex, *ages):
    """The oldest ancestor comes first."""
    ids = [codex.thread(ages[0])]
    for days in ages[1:]:
        ids.append(codex.thread(days, fork_of=ids[-1]))
    return ids


def during_the_copy(monkeypatch, action):
    real, actions = copier.Copier.store, [action]
    monkeypatch.setattr(copier.Copier, "store", lambda *given: (real(*given), actions and actions.pop()()))


def test_no_ancestor_of_a_session_that_stays_moves(codex):
    first, _, _ = chain(codex, 90, 60, 1)
    sibling = codex.thread(50, fork_of=first)
    assert moving() == {sibling}
    assert "needed by a fork" in retain("explain", *CODEX, codex.rollout(first), "--json").json["why"]
    assert retain("status", *CODEX, "--json").json["windows"][0]["sessions"] == 1


def test_a_fork_that_has_its_own_copy_of_the_history_needs_nothing(codex):
    parent = codex.thread(90)
    codex.thread(1, forked_from_id=parent)
    assert moving() == {parent}


@pytest.mark.parametrize("how", ["project", "rule", "unknown form", "unknown name", "compressed"])
def test_whatever_keeps_a_fork_keeps_its_parent(codex, home, how):
    parent, words = codex.thread(90), ["--project", "app"] if how == "project" else []
    options = {
        "project": {"cwd": str(home)},
        "rule": {"place": "sessions/2020/01/01"},
        "unknown form": {"history_mode": "new"},
        "unknown name": {"ending": ".v2"},
        "compressed": {"ending": ".jsonl.zst"},
    }
    codex.thread(1 if how == "compressed" else 60, fork_of=parent, **options[how])
    configure('[agents.codex.rules.mine]\nverdict = "knowledge"\npatterns = ["/sessions/2020/"]')
    assert moving(*words) == set()


def test_a_fork_may_name_the_second_file_of_a_reverted_thread(codex):
    thread = codex.thread(90, "before")
    codex.thread(80, "after", id=thread, ending=f"_{PART}.jsonl", history_base={"thread_id": thread})
    assert len(retain("plan", *CODEX, "--json").paths) == 2
    codex.thread(1, history_base={"thread_id": PART})
    assert moving() == set()
    said = [(each["kind"], each["subagent"]) for each in retain("show", thread, "--json").json["messages"]]
    assert said == [("user", None), ("agent", None)] * 2


@pytest.mark.parametrize("ages", [(90, 1), (1, 90)])
@pytest.mark.parametrize("is_older_client", [False, True])
def test_a_session_and_its_subagent_stay_together(codex, ages, is_older_client):
    parent = codex.thread(ages[0])
    named = {"parent_thread_id": parent}
    codex.thread(ages[1], **({"source": {"subagent": {"thread_spawn": named}}} if is_older_client else named))
    assert moving() == set()


def test_a_fork_that_changes_after_the_plan_keeps_its_ancestors(codex, home):
    ids = chain(codex, 90, 80, 70)
    retain("plan", *CODEX, "--out", home / "plan.json")
    codex.thread(70, "written again", id=ids[-1], fork_of=ids[1])
    retain("apply", home / "plan.json", "--yes", code=3)
    assert codex.in_place() == set(ids)


def test_a_fork_that_changes_during_the_move_keeps_its_ancestors(codex, monkeypatch):
    ids, _ = chain(codex, 90, 80, 70), codex.thread(90)
    during_the_copy(monkeypatch, lambda: codex.thread(0, "written again", id=ids[-1], fork_of=ids[1]))
    apply(*CODEX, code=3)
    assert codex.in_place() == set(ids)


def test_a_fork_that_is_made_during_the_move_keeps_its_ancestors(codex, monkeypatch):
    ids = chain(codex, 90, 80)
    today = f"sessions/{datetime.now(UTC):%Y/%m/%d}"
    during_the_copy(monkeypatch, lambda: ids.append(codex.thread(0, fork_of=ids[-1], place=today)))
    apply(*CODEX, code=3)
    assert codex.in_place() == set(ids)


def test_a_fork_outside_the_standing_approval_keeps_its_parent(codex):
    settings = configure('[agents.codex.rules.archived-rollouts]\nolder_than = "forever"')
    parent = codex.thread(90)
    fork = codex.thread(80, fork_of=parent, place="archived_sessions")
    install(*CODEX)
    settings.write_text(settings.read_text().replace("forever", "20d"))
    retain("schedule", "run")
    assert codex.in_place() == {parent, fork}


def test_sessions_that_name_each_other_still_move(codex):
    codex.thread(90, id=PART, fork_of=codex.thread(90, fork_of=PART))
    apply(*CODEX)
    assert codex.in_place() == set()


def test_the_copy_of_a_pinned_fork_has_its_parent(codex):
    ids = chain(codex, 90, 80)
    retain("pin", ids[-1])
    assert {file["session"] for file in retain("plan", *CODEX, "--json").json["copies"]} == set(ids)


def in_two_runs(codex):
    """The fork is the older, so it goes first."""
    ids, other = chain(codex, 30, 30, 90), codex.thread(30)
    return ids, other, apply(*CODEX, "--older-than", "60d"), apply(*CODEX)


@pytest.mark.parametrize("way", ["restore", "undo"])
def test_a_restore_brings_the_ancestors_from_any_run(codex, way):
    ids, _, first_run, _ = in_two_runs(codex)
    words = ("archive", "restore", ids[-1]) if way == "restore" else ("undo", first_run, *CODEX)
    assert retain(*words, "--yes", "--json").json["restored"] == 3
    assert (codex.in_place(), moving()) == (set(ids), set())


def test_a_restore_brings_the_subagents(codex):
    parent = codex.thread(90)
    subagent, _ = codex.thread(90, parent_thread_id=parent), codex.thread(90)
    assert {each.get("spawned_by") for each in read_json(apply(*CODEX))["sessions"]} == {None, parent}
    retain("archive", "restore", parent, "--yes")
    assert codex.in_place() == {parent, subagent}


def test_a_missing_ancestor_is_named(codex):
    fork = codex.thread(90, fork_of=PART)
    assert f"restore {PART}" in retain("plan", *CODEX, "--json").json["warnings"][0]
    apply(*CODEX)
    assert PART in retain("archive", "restore", fork, "--yes", "--json").json["warnings"][0]


@pytest.fixture
def a_trash(monkeypatch):
    monkeypatch.setattr(trash, "send", shutil.rmtree), monkeypatch.setattr(trash, "why_not_trashable", lambda *_: None)


def test_forget_names_the_forks_that_need_the_session(codex, a_trash):
    ids, other, _, _ = in_two_runs(codex)
    assert ids[-1] in retain("archive", "forget", ids[0], code=1).out
    assert retain("archive", "forget", ids[0], "--yes", "--json").json["dependent_forks"] == sorted(ids[1:])
    assert retain("archive", "forget", other, "--yes", "--json").json["dependent_forks"] == []


def test_the_advice_to_remove_files_by_hand_names_the_fork_too(codex, monkeypatch):
    monkeypatch.setattr(trash, "why_not_trashable", lambda *_: "there is no trash")
    parent = codex.thread(90)
    apply(*CODEX)
    fork = codex.thread(1, fork_of=parent)
    for words in (["forget", parent], ["prune", "--older-than", "0h"]):
        assert fork in retain("archive", *words, "--yes", code=1).err


@pytest.mark.parametrize("parent_is_in_place", [False, True])
def test_prune_names_a_fork_whose_parent_it_would_take(codex, a_trash, parent_is_in_place):
    parent = codex.thread(90)
    apply(*CODEX)
    fork = codex.thread(1, fork_of=parent)
    if parent_is_in_place:
        codex.thread(90, id=parent)
    assert (fork in retain("archive", "prune", "--older-than", "0h", code=1).out) != parent_is_in_place


@posix
@pytest.mark.parametrize("place", ["archived_sessions", "sessions/2020/01/01"])
def test_a_fork_behind_a_link_keeps_its_parent(codex, home, place):
    codex.thread(1, fork_of=codex.thread(90), place=place)
    linked = codex / place.removesuffix("/01/01")
    linked.rename(home / "big-disk")
    linked.symlink_to(home / "big-disk")
    assert moving() == set()


def test_a_fork_whose_end_is_damaged_keeps_its_parent(codex):
    fork = codex.thread(1, fork_of=codex.thread(90), ending=".jsonl.zst")
    with codex.rollout(fork).open("ab") as file:
        file.write(b"junk")
    assert moving() == set()


def test_a_budget_counts_a_parent_as_freed_only_when_its_fork_is(codex):
    parent = codex.thread(50, "x" * 400_000)
    codex.thread(1, fork_of=parent)
    middle = {codex.thread(30, "x" * 50_000), codex.thread(20, "x" * 50_000)}
    assert moving("--max-size", "900kB") == middle


def test_a_restore_warns_of_a_parent_in_place_that_is_shorter_than_the_archives(codex):
    parent = codex.thread(90, "said at length, up to the fork")
    fork = codex.thread(80, fork_of=parent)
    apply(*CODEX)
    codex.thread(90, "short", id=parent)
    assert "has a longer" in retain("archive", "restore", fork, "--yes", "--json").json["warnings"][0]


def test_forget_names_the_subagents(codex):
    parent = codex.thread(90)
    subagent = codex.thread(90, parent_thread_id=parent)
    assert subagent in retain("archive", "forget", parent, "--yes").out
