"""The last checks before a file is unlinked or named. Each test changes the world just before one of them."""

from rig import APPLY, UNDO, Scene

from world import P, contents, retain

# The second sync of the journal records the copies. Only the last checks and the unlinks follow it.
COPIES_ARE_RECORDED = {"on": "fsync */journal.jsonl", "at": 2, "batch": 100}


def test_a_session_stays_if_a_copy_has_gone_before_the_unlink(driver, home):
    scene = Scene(home, sessions=1)

    def lose_the_copy():
        (scene.runs()[0] / "files" / scene.transcript()).unlink()

    outcome = driver.run(APPLY, lose_the_copy, **COPIES_ARE_RECORDED)
    scene.check_nothing_lost()
    assert outcome.code == 3
    assert "its copy is no longer in the archive" in outcome.json["skipped"][0]["reason"]


def test_nothing_is_unlinked_through_a_folder_that_became_a_link(driver, home):
    scene = Scene(home, sessions=1)
    folder, elsewhere = scene.claude / P / scene.old[0] / "tool-results", home / "elsewhere"
    held = contents(folder)

    def move_it_and_leave_a_link():
        folder.rename(elsewhere)
        folder.symlink_to(elsewhere)

    outcome = driver.run(APPLY, move_it_and_leave_a_link, **COPIES_ARE_RECORDED)
    assert contents(elsewhere) == held
    assert scene.in_place() == scene.old
    assert [skip["reason"] for skip in outcome.json["skipped"]] == ["one of its folders is now a link"]


def test_a_restore_does_not_replace_a_file_that_appears_while_it_writes(driver, home):
    scene = Scene(home, sessions=1)
    retain(*APPLY)

    def start_the_session_anew():
        scene.claude.write(scene.transcript(), "written meanwhile")

    outcome = driver.run(UNDO, start_the_session_anew, on=f"fsync .claude/{P}/.retain-*.tmp")
    assert (scene.claude / scene.transcript()).read_text() == "written meanwhile"
    assert [(fault["path"], fault["kind"]) for fault in outcome.json["problems"]] == [(scene.transcript(), "conflict")]
