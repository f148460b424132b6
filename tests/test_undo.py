import json
import os
import shutil
import time

import pytest

from world import P, apply, contents, posix, read_json, retain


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

    from retain.system import units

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
    assert "next sweep will take 4 files" in retain("undo", "--yes").out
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
