"""The last checks before a file is unlinked or named. Each test changes the world just before one of them."""

import json

import pytest
from msgspec.structs import replace
from rig import APPLY, KILLED, UNDO, Scene

from copies import copied_files, copy, transcript
from retain.archive import restore
from retain.archive.runs import Run
from retain.base import fs
from retain.sessions.agent_folder import open_folder
from world import P, apply, contents, message, read_json, retain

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


def unlinks(outcome):
    return [step for step in outcome.steps if step.startswith("unlink .claude/")]


def test_no_file_of_a_session_is_unlinked_if_one_has_changed_since_its_copy(driver, home):
    scene = Scene(home, sessions=1)
    outcome = driver.run(APPLY, lambda: scene.append(scene.transcript(), message(0)), **COPIES_ARE_RECORDED)
    assert not any(scene.old[0] in step for step in unlinks(outcome))


def test_a_file_that_changes_amid_the_unlinks_stays(driver, home):
    scene = Scene(home, sessions=1)
    output = f"{P}/{scene.old[0]}/tool-results/out.txt"
    driver.run(APPLY, lambda: scene.append(output, b"more"), on="unlink .claude/file-history/*")
    assert (scene.claude / output).read_bytes().endswith(b"more")


def test_a_file_that_changes_while_it_is_read_is_not_stored(driver, home):
    scene = Scene(home, sessions=1)
    driver.run(APPLY, lambda: scene.append(scene.transcript(), message(0)), on="write */files/projects/*app/.retain-*")
    assert not (scene.runs()[0] / "files" / scene.transcript()).exists()


def test_a_session_that_opens_while_the_one_before_it_is_unlinked_stays(driver, scene):
    larger = f"unlink .claude/{scene.transcript(0)}"
    driver.run(APPLY, lambda: scene.claude.mark_live(scene.old[1]), on=larger, batch=100)
    assert scene.in_place() == scene.old[1:]


def test_only_a_sessions_own_folders_go(scene):
    retain(*APPLY)
    assert list((scene.claude / "file-history").iterdir()) == []


def test_a_killed_run_with_an_edited_manifest_gets_no_new_seal(driver, scene):
    assert driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}").code == KILLED
    manifest = scene.runs()[0] / "manifest.json"
    edited = manifest.read_bytes().replace(b'"14d"', b'"15d"')
    manifest.write_bytes(edited)
    retain(*APPLY, code=None)
    assert manifest.read_bytes() == edited


def test_a_killed_run_is_not_settled_against_another_folder(driver, scene, home):
    assert driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}").code == KILLED
    (home / "other/projects").mkdir(parents=True)
    retain(*APPLY, "--claude-dir", home / "other")
    assert read_json(scene.runs()[0] / "manifest.json")["state"] == "running"


def test_a_killed_run_is_not_tidied_through_a_link(driver, scene, home):
    assert driver.run(APPLY, "SIGKILL", on=f"unlink .claude/{scene.transcript()}").code == KILLED
    folder, elsewhere = scene.claude / P / scene.old[0] / "tool-results", home / "elsewhere"
    folder.rename(elsewhere)
    folder.symlink_to(elsewhere)
    another_runs = fs.temporary_beside(elsewhere / "a")
    another_runs.write_text("being written")
    retain(*APPLY, code=None)
    assert another_runs.exists()


def edit_the_record(archive, **values):
    (record,) = archive.glob("copies/*/*/record.json")
    record.write_text(json.dumps(read_json(record) | values))


def test_an_edited_record_of_a_copy_cannot_have_a_file_removed(claude, archive):
    id = claude.session(1, sidecars=False)
    copy()
    edit_the_record(archive, leaving=[f"1/{transcript(id)}"])
    copy(code=None)
    assert list(archive.glob(f"copies/*/*/1/{transcript(id)}"))


def test_a_copy_with_an_edited_record_stays_when_its_session_moves(claude, archive):
    id = claude.session(5, sidecars=False)
    copy()
    edit_the_record(archive, updated="2020-01-01T00:00:00Z")
    retain(*APPLY, "--older-than", "1d")
    assert transcript(id) in copied_files(archive)


def test_a_copy_stays_if_its_session_was_rewritten_before_it_moved(claude, archive):
    id = claude.session(5, "the first wording", sidecars=False)
    copy()
    claude.write(transcript(id), message(5, "another wording, and a longer one " * 20), days=5)
    retain(*APPLY, "--older-than", "1d")
    assert b"the first wording" in copied_files(archive)[transcript(id)][0]


@pytest.mark.parametrize("meanwhile", ["the file is back", "the manifest is edited"])
def test_a_copy_that_a_killed_run_was_about_to_let_go_stays(driver, claude, archive, meanwhile):
    id = claude.session(5, sidecars=False)
    data = (claude / transcript(id)).read_bytes()
    copy()
    killed = driver.run([*APPLY, "--older-than", "1d"], "SIGKILL", on="open archive/copies/*/.retain-*.tmp")
    assert killed.code == KILLED
    (manifest,) = archive.glob("runs/*/manifest.json")
    if meanwhile == "the file is back":
        claude.write(transcript(id), data)
    else:
        manifest.write_bytes(manifest.read_bytes().replace(b'"complete"', b'"partial"'))
    claude.session(40)
    retain(*APPLY, code=None)
    assert copied_files(archive)[transcript(id)] == [data]


def test_a_damaged_copy_stays_until_a_whole_one_takes_its_place(driver, claude, archive):
    id = claude.session(1, sidecars=False)
    copy()
    (stored,) = archive.glob(f"copies/*/*/1/{transcript(id)}")
    stored.write_bytes(stored.read_bytes()[:-9])
    assert driver.run([*APPLY, "--copy-recent"], "ENOSPC", on=f"write */2/{transcript(id)}").code == 1
    assert stored.exists()


@pytest.mark.parametrize("name", ["settings.json", "skills/retain/SKILL.md"])
def test_a_file_of_the_clients_that_is_saved_at_the_last_moment_is_not_replaced(driver, claude, name):
    claude.settings(model="opus")
    staged = f"fsync .claude/{name.rpartition('/')[0]}*.retain-*.tmp"
    driver.run(["hooks", "install", "--skill", "--yes"], lambda: claude.write(name, '{"saved": 1}'), on=staged)
    assert (claude / name).read_text() == '{"saved": 1}'


@pytest.mark.parametrize("path", ["../outside", "CLAUDE.md"])
def test_the_step_that_writes_a_file_back_refuses_a_path_by_itself(claude, archive, path):
    """The commands sort such paths out before it, so it is called directly."""
    claude.session(40, sidecars=False)
    run = Run.open(apply())
    entry = replace(run.manifest.files[0], path=path)
    assert restore.roll_back(run, [entry], open_folder(None, None).tree) == [path]
    assert not (claude / path).exists()
