"""Copies under kills and faults. These are samples; `scripts/kills.py --only copies` strikes at every call."""

import fnmatch
from fnmatch import fnmatchcase

import copying
import pytest
from copying import Scene
from rig import COPY

from copies import add_line, copied_files, transcript, verify
from world import message


@pytest.fixture(params=[False, True], ids=["plain", "compressed"])
def scene(request, driver, home):
    return Scene(driver, home, compress=request.param)


def numbers_of(scene, pattern):
    return [number for number, step in enumerate(scene.steps, 1) if fnmatchcase(step, pattern)]


def append_of(scene):
    return f"write archive/copies/*/{scene.grown}.jsonl*"


@pytest.mark.parametrize("then", copying.NEXT)
def test_a_kill_amid_an_append_leaves_the_earlier_bytes_readable(scene, then):
    copying.kill(scene, numbers_of(scene, append_of(scene))[-1], then)


def test_a_kill_while_the_copy_of_a_moved_session_goes(scene):
    copying.kill(scene, numbers_of(scene, f"unlink archive/copies/*/{scene.moving}/1/*")[1])


def test_a_kill_between_the_run_and_the_going_of_its_copies(driver, home):
    scene = Scene(driver, home)
    copying.kill(scene, numbers_of(scene, f"open archive/copies/*/{scene.moving}/*.tmp")[0])


def test_a_kill_as_the_manifest_records_the_copy_of_a_pinned_session(driver, home):
    scene = Scene(driver, home)
    copying.kill(scene, numbers_of(scene, "write archive/runs/*/.retain-*.tmp")[-1])


def test_an_append_that_is_whole_counts_after_a_kill_even_if_its_source_has_gone(driver, home):
    scene = Scene(driver, home, "hook")
    copying.kill(scene, numbers_of(scene, f"fsync */{scene.grown}.jsonl")[0], "sweep")
    assert copied_files(scene.archive)[transcript(scene.grown)] == [scene.sources[transcript(scene.grown)]]


@pytest.mark.parametrize(("call", "fault"), [("write", "ENOSPC"), ("fsync", "EIO"), ("read", "EIO")])
def test_a_failed_append_is_taken_back_and_costs_no_other_copy(scene, call, fault):
    path = transcript(scene.grown)
    # The last such call of the copying, and not of the reading back that follows it.
    no_reading = "from retain.housekeeping import read_back; read_back.look_after = lambda *_: []"
    on = f"{call} archive/copies/*/{scene.grown}.jsonl*"
    last = len(fnmatch.filter(scene.run(sabotage=no_reading).steps, on))
    scene.reset()
    outcome = scene.run(fault, on=on, at=last, code=3, sabotage=no_reading)
    assert [skip["path"] for skip in outcome.json["skipped"]] == [path]
    now = copied_files(scene.archive)
    assert (now[path], now["plans/a.md"]) == ([scene.copied_before[path]], [b"x"])
    scene.check_it_goes_on("apply")


def test_an_append_that_reads_back_wrong_is_made_again(scene):
    scene.run("corrupt", at=numbers_of(scene, append_of(scene))[-1], code=0)
    assert copied_files(scene.archive)[transcript(scene.grown)] == [scene.sources[transcript(scene.grown)]]


def test_a_source_that_grows_while_it_is_copied_is_no_fault(scene):
    scene.run(lambda: add_line(scene.claude, scene.grown), on=append_of(scene), code=0)
    assert copied_files(scene.archive)[transcript(scene.grown)] == [scene.sources[transcript(scene.grown)]]


def test_a_source_that_is_rewritten_while_it_is_copied_is_taken_as_it_is_then(scene):
    path, anew = transcript(scene.grown), message(0, "anew")
    scene.run(lambda: scene.claude.write(path, anew), on=append_of(scene), code=0)
    assert copied_files(scene.archive)[path] == [scene.copied_before[path], anew]
    assert verify()["ok"]


def test_a_copy_stays_if_the_runs_file_is_damaged_before_it_goes(scene):
    path = transcript(scene.moving)

    def damage():
        (in_the_run,) = scene.archive.glob(f"runs/*/files/{path}*")
        in_the_run.write_bytes(in_the_run.read_bytes()[:-9] + b"different")

    scene.run(damage, on=f"unlink .claude/{path}")
    assert copied_files(scene.archive)[path] == [scene.sources[path]]


def test_a_copy_stays_if_its_session_does_not_move_after_all(scene):
    scene.run("EIO", on=f"write {COPY}", code=3)
    assert transcript(scene.moving) in copied_files(scene.archive)


def test_each_copy_is_synced_before_its_record_lists_it(scene):
    own = [step for step in scene.steps if f"/{scene.grown}" in step and " archive/copies/" in step]
    calls = [step.split()[0] for step in own if step.endswith(("record.json", ".jsonl", ".jsonl.zst"))]
    after_the_last_write = calls[len(calls) - calls[::-1].index("write") :]
    assert list(dict.fromkeys(call for call in after_the_last_write if call != "open")) == ["fsync", "read", "replace"]


def test_the_audit_finds_a_copy_that_goes_before_its_run_is_made(scene):
    too_early = (
        "import shutil; from retain.housekeeping import apply\n"
        f"apply._repair_copies = lambda _, archive: shutil.rmtree(next(archive.root.glob('copies/*/{scene.moving}')))"
    )
    scene.run("SIGKILL", on=f"write {COPY}", sabotage=too_early)
    with pytest.raises(AssertionError, match="earlier copy is lost"):
        scene.check_nothing_lost()
