"""A change to knowledge is all or nothing. These are samples; `scripts/kills.py` strikes at every call."""

import shutil
from fnmatch import fnmatchcase

import knowledge
import pytest
from knowledge import COMPLETE, TAKEN_BACK, Scene
from rig import KILLED

INDEX_IS_SWAPPED, NOTE_IS_REMOVED = "exchange */MEMORY.md", "rename */.retain-*.old"
BRANCH_MOVES = "replace */refs/heads/*"
LINE = "- written by a session\n"


@pytest.fixture
def retiring(driver, home):
    """`retire a b --to-skill`, which creates, edits and removes files, inside the store and outside."""
    return Scene(driver, home, "retire")


def kill_before(scene, call):
    scene.run(fault="SIGKILL", at=scene.first_step(call), code=KILLED)


def kill_before_the_record(scene):
    scene.run(fault="SIGKILL", at=scene.last_step(BRANCH_MOVES), code=KILLED)


def append(path):
    with path.open("a") as file:
        file.write(LINE)


@pytest.mark.parametrize("name", knowledge.COMMANDS)
def test_each_command_is_settled_after_a_kill_amid_its_writes(driver, home, name):
    scene = Scene(driver, home, name)
    then = knowledge.NEXT[list(knowledge.COMMANDS).index(name) % len(knowledge.NEXT)]
    knowledge.kill(scene, scene.first_step("rename *.writing.json") + 3, then)


def test_a_kill_between_the_two_renames_of_a_volume_that_cannot_swap(retiring):
    step = retiring.first_step("link */MEMORY.md", exchange=False)
    retiring.run(fault="SIGKILL", at=step, exchange=False, code=KILLED)
    assert not (retiring.memory / "MEMORY.md").exists()
    assert TAKEN_BACK in retiring.come_next("SessionStart", exchange=False)
    assert not retiring.check_settled()


def test_a_change_that_lacks_only_its_record_is_completed_and_can_be_undone(retiring):
    kill_before_the_record(retiring)
    assert COMPLETE in retiring.come_next("check")
    assert retiring.check_settled()
    retiring.check_it_goes_on(completed=True)


def test_status_settles_a_change_too(retiring):
    kill_before(retiring, INDEX_IS_SWAPPED)
    assert any(TAKEN_BACK in warning for warning in retiring.driver.run(["status", "--json"]).json["warnings"])
    assert not retiring.check_settled()


def test_the_recovery_is_killed_in_its_turn(driver, home):
    scene = Scene(driver, home, "index")
    assert knowledge.kill_twice(scene, scene.first_step(INDEX_IS_SWAPPED))


@pytest.mark.parametrize(
    ("call", "fault", "lasting"),
    [
        ("write */.retain-*.new", "ENOSPC", True),
        (INDEX_IS_SWAPPED, "EIO", False),
        (NOTE_IS_REMOVED, "EIO", True),
        (NOTE_IS_REMOVED, "SIGINT", False),
        (BRANCH_MOVES, "ENOSPC", False),
        ("fsync */memory", "EIO", False),
        ("fsync */memory", "EIO", True),
    ],
)
def test_an_error_or_ctrl_c_leaves_all_or_nothing_and_says_only_what_is_so(retiring, call, fault, lasting):
    knowledge.fail(retiring, retiring.last_step(call), fault, lasting)


def test_an_emptied_folder_goes_even_if_the_first_try_fails(driver, home):
    scene = Scene(driver, home, "restore --undo")
    knowledge.fail(scene, scene.last_step("rmdir */sub"), "EIO")


def test_a_folder_that_cannot_be_synced_after_the_writes_takes_the_change_back(retiring):
    last_write = retiring.last_step(NOTE_IS_REMOVED)
    step = next(number for number in retiring.numbers_of("fsync */memory") if number > last_write)
    outcome = retiring.run(fault="EIO", at=step, code=1)
    assert "reads back as it was before" in outcome.err
    assert not retiring.check_settled()


def test_a_file_that_reads_back_wrong_is_never_put_in_place(retiring):
    outcome = retiring.run(fault="corrupt", at=retiring.last_step("write */.retain-*.new"), code=1)
    assert "On reading back" in outcome.err
    assert not retiring.check_settled()


@pytest.mark.parametrize("exchange", [True, False])
@pytest.mark.parametrize(("name", "call"), [("a.md", NOTE_IS_REMOVED), ("MEMORY.md", "* */MEMORY.md")])
def test_a_line_that_is_appended_at_the_last_moment_is_kept(retiring, name, call, exchange):
    last_moments = retiring.numbers_of(call, exchange)
    assert last_moments
    for step in last_moments:
        assert knowledge.append_meanwhile(retiring, step, retiring.memory / name, exchange).code


@pytest.mark.parametrize("call", ["fsync */.retain-*.new", INDEX_IS_SWAPPED])
def test_an_index_that_is_written_to_amid_a_change_stays_the_index(retiring, call):
    index = retiring.memory / "MEMORY.md"
    outcome = retiring.run(fault=lambda: append(index), at=retiring.last_step(call), code=1)
    name = index.relative_to(retiring.home).as_posix()
    assert retiring.files() == retiring.before | {name: retiring.before[name] + LINE.encode()}
    assert any(fnmatchcase(step, INDEX_IS_SWAPPED) for step in outcome.steps) == (call == INDEX_IS_SWAPPED)


def test_a_line_from_a_session_that_has_the_note_open_is_kept_until_the_very_unlink(retiring):
    note, unlink = retiring.memory / "b.md", retiring.last_step("unlink */.retain-*.old")
    outcome = knowledge.append_meanwhile(retiring, unlink, note, keeps_it_open=True)
    assert outcome.code == 3
    assert "Both versions of b.md are kept" in outcome.out


def test_a_file_that_is_edited_after_the_kill_and_was_not_written_yet_stays(retiring):
    kill_before(retiring, INDEX_IS_SWAPPED)
    append(retiring.memory / "MEMORY.md")
    said = retiring.come_next("check")
    assert TAKEN_BACK in said
    assert "Another program changed" in said
    assert "as it was before" not in said
    index = (retiring.memory / "MEMORY.md").relative_to(retiring.home).as_posix()
    assert retiring.files() == retiring.before | {index: retiring.before[index] + LINE.encode()}


def test_a_file_that_another_program_made_just_as_we_would_have_stays(retiring):
    kill_before(retiring, "link */retired/a.md")
    (name,) = (name for name in retiring.after if name.endswith("retired/a.md"))
    (retiring.home / name).write_bytes(retiring.after[name])
    append(retiring.memory / "MEMORY.md")
    assert TAKEN_BACK in retiring.come_next("check")
    assert (retiring.home / name).exists()


def test_a_change_that_a_session_has_built_on_since_the_kill_is_completed(retiring):
    kill_before(retiring, NOTE_IS_REMOVED)
    append(retiring.memory / "MEMORY.md")
    assert COMPLETE in retiring.come_next("check")
    index = (retiring.memory / "MEMORY.md").relative_to(retiring.home).as_posix()
    assert retiring.files() == retiring.after | {index: retiring.after[index] + LINE.encode()}


def test_both_versions_are_kept_where_a_change_can_neither_go_on_nor_go_back(retiring):
    memory = retiring.memory
    old_index = memory.index
    kill_before(retiring, NOTE_IS_REMOVED)
    append(memory / "MEMORY.md"), append(memory / "a.md")
    edited = memory.index
    said = retiring.come_next("check")
    (copy,) = memory.path.glob("MEMORY.md.conflict.*")
    assert (memory.index, copy.read_text()) == (edited, old_index)
    assert (memory / "a.md").read_text().endswith(LINE)
    assert copy.name in said
    assert ("sync-conflict", copy.name) in memory.findings("--store", memory.path)


def test_a_change_waits_while_its_drive_is_away(retiring):
    kill_before(retiring, NOTE_IS_REMOVED)
    project, away = retiring.memory.path.parent, retiring.home.parent / "away"
    project.rename(away)
    assert "cannot settle it now" in retiring.come_next("check")
    assert not project.exists()
    away.rename(project)
    assert TAKEN_BACK in retiring.come_next("check")
    assert not retiring.check_settled()


def test_a_change_waits_while_the_folder_of_an_outside_file_is_away(retiring):
    drive, away = retiring.home / "drive", retiring.home.parent / "away"
    (drive / "docs").mkdir(parents=True)
    retiring.run("retire a --to-repo {home}/drive/docs", "SIGKILL", on=INDEX_IS_SWAPPED, code=KILLED)
    drive.rename(away)
    assert "cannot settle it now" in retiring.come_next("SessionStart")
    assert retiring.come_next("PostToolUse") == ""
    away.rename(drive)
    assert TAKEN_BACK in retiring.come_next("check")
    assert list((drive / "docs").iterdir()) == []


def test_a_change_waits_while_its_store_is_an_empty_mount_point(retiring):
    kill_before(retiring, NOTE_IS_REMOVED)
    store, away = retiring.memory.path, retiring.home.parent / "away"
    store.rename(away), store.mkdir()
    assert "cannot settle it now" in retiring.come_next("check")
    store.rmdir(), away.rename(store)
    assert TAKEN_BACK in retiring.come_next("check")
    assert not retiring.check_settled()


def test_a_store_that_is_deleted_after_the_kill_can_be_restored(retiring):
    kill_before(retiring, NOTE_IS_REMOVED)
    shutil.rmtree(retiring.memory.path)
    retiring.run("restore", code=0)
    assert not retiring.check_settled()


def test_what_the_spare_files_held_comes_from_the_history_if_they_are_deleted(retiring):
    retiring.run(fault="SIGKILL", at=retiring.last_step(NOTE_IS_REMOVED), code=KILLED)
    for spare in retiring.memory.path.glob(".retain-*"):
        spare.unlink()
    assert "as it was before" in retiring.come_next("check")
    assert not retiring.check_settled()


def test_a_ctrl_c_after_the_change_still_gives_its_undo(retiring):
    assert "To undo" in retiring.run(fault="SIGINT", on="rmdir */changes", code=0).out


def test_a_change_is_taken_back_even_if_the_history_is_gone(retiring):
    kill_before_the_record(retiring)
    shutil.rmtree(retiring.data / "history.git")
    assert TAKEN_BACK in retiring.come_next("check")
    assert not retiring.check_settled()


def test_a_damaged_intent_is_named_and_holds_up_further_changes_to_its_store(retiring):
    kill_before(retiring, INDEX_IS_SWAPPED)
    (intent,) = retiring.data.glob("changes/*.json")
    intent.write_bytes(intent.read_bytes()[:100])
    left = retiring.files()
    assert intent.name in retiring.come_next("check")
    assert "is not settled" in retiring.run("retire big --reason x", code=1).err
    assert retiring.files() == left


def test_the_audit_finds_a_change_that_records_no_intent(retiring):
    no_intent = "from retain.memory.change.intent import Intent; Intent.write = Intent.enter = lambda *_: None"
    step = retiring.run(sabotage=no_intent).steps.index(retiring.steps[True][retiring.first_step(INDEX_IS_SWAPPED) - 1])
    with pytest.raises(AssertionError, match="half done"):
        knowledge.kill(retiring, step + 1, sabotage=no_intent)
