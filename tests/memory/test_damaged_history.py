"""One bad object costs one file, and nothing relies on a snapshot that has not been read back."""

import itertools
import shutil
import subprocess
from contextlib import closing, suppress

import pytest
from dulwich.pack import apply_delta
from hypothesis import given
from hypothesis import strategies as st

from histories import STEMS, history, log, restore, snapshot
from notes import install_hooks, note, prose
from retain.base import fs, own_folders
from retain.memory.history import upkeep
from retain.memory.history.objects import Objects
from retain.memory.history.repository import History, blob_id
from world import configure, contents, retain

SIX = list("uvwxyz")


@pytest.fixture
def store(memory):
    memory.fill(SIX)
    snapshot()
    return memory


def truncate(id, repository=None):
    file = (repository or history()) / "objects" / id[:2].decode() / id[2:].decode()
    file.chmod(0o600), file.write_bytes(file.read_bytes()[:9])


def id_of(store, name):
    return blob_id(store.files()[name])


def head():
    with closing(History(history())) as opened:
        return opened.head(opened.branches()[0])


def mirrored(archive):
    retain("schedule", "install", "--backend", "schtasks", "--yes"), retain("schedule", "run")
    return next(archive.glob("history/*.git"))


def verdict():
    return next(each["ok"] for each in retain("status", "--json").json["protection"] if each["check"] == "history")


def test_a_damaged_object_is_recorded_again_from_the_note(store):
    before = store.files()
    truncate(id_of(store, "u.md"))
    assert verdict() is False
    assert "Mended" in retain("memory", "snapshot").out
    shutil.rmtree(store.path)
    restore()
    assert store.files() == before


@pytest.mark.parametrize("words", [["restore", "u"], ["retire", "u", "--reason", "old"]])
def test_a_change_never_relies_on_a_damaged_object(store, words):
    store.write("u.md", note("the only good text")), snapshot()
    before = store.files()
    truncate(id_of(store, "u.md"))
    retain("memory", *words, "--yes")
    retain("memory", words[0], "--undo", "--yes")
    assert store.files() == before


@pytest.mark.parametrize("name", ["u.md", "MEMORY.md"])
def test_with_the_store_gone_one_bad_object_costs_one_file(store, name):
    before = store.files()
    truncate(id_of(store, name))
    shutil.rmtree(store.path)
    assert f"retain memory rescue {name}" in restore(code=3).out
    assert store.files() == {each: data for each, data in before.items() if each != name}
    assert f"retain memory rescue {name}" in retain("memory", "check", code=None).out
    retain("memory", "snapshot", code=3)
    retain("memory", "snapshot", "--accept-damage")
    assert verdict() is True


@pytest.mark.parametrize("what", ["note", "tree", "commit"])
def test_the_mirror_gives_what_the_history_has_lost(store, archive, what):
    before = store.files()
    mirrored(archive)
    truncate({"note": id_of(store, "u.md"), "tree": head().tree, "commit": head().id}[what])
    shutil.rmtree(store.path)
    retain("archive", "verify", code=1)
    restore()
    assert store.files() == before
    retain("archive", "verify")


@pytest.mark.parametrize("what", ["tree", "id"])
@pytest.mark.parametrize("later", [0, 2])
def test_a_damaged_snapshot_with_no_mirror_is_passed_over(store, what, later):
    store.write("u.md", note("second")), snapshot()
    damaged = getattr(head(), what)
    for number in range(later):
        store.write("v.md", note(f"edit {number}")), snapshot()
    truncate(damaged)
    shutil.rmtree(store.path)
    restore()
    assert len(store.files()) == 7
    assert log()[-1]["added"] == sorted(store.files())


@pytest.mark.parametrize("place", ["history", "mirror"])
@pytest.mark.parametrize("what", ["note", "commit"])
def test_a_scheduled_run_goes_on_mends_and_says_so(store, archive, place, what):
    mirror = mirrored(archive)
    truncate(id_of(store, "u.md") if what == "note" else head().id, mirror if place == "mirror" else None)
    assert (verdict(), retain("archive", "verify", "--json", code=1).json["ok"]) == (False, False)
    store.claude.session(40)
    answer = retain("schedule", "run", "--json").json
    assert answer["moved_files"] == 4
    assert "was damaged" in " ".join(answer["warnings"])
    assert (verdict(), retain("archive", "verify", "--json").json["ok"]) == (True, True)


def test_a_scheduled_run_goes_on_past_what_cannot_be_mended(store, archive):
    old = id_of(store, "u.md")
    store.write("u.md", note("second")), snapshot(), truncate(old)
    retain("schedule", "install", "--backend", "schtasks", "--yes"), store.claude.session(40)
    answer = retain("schedule", "run", "--json", code=None).json
    assert (answer["moved_files"], answer["outcome"]) == (4, "partial")
    assert next(archive.glob("history/*.git/refs/heads/*"))


@pytest.mark.parametrize("ref", [b"", b"garbage\n", None])
@pytest.mark.parametrize("first", ["hook", "snapshot", "check"])
def test_a_lost_ref_is_found_again(store, ref, first):
    install_hooks()
    before = store.files()
    (file,) = history().glob("refs/heads/*")
    file.unlink() if ref is None else file.write_bytes(ref)
    for stem in SIX[1:]:
        (store / f"{stem}.md").unlink()
    store.hook("SessionStart") if first == "hook" else retain("memory", first, code=None)
    assert store.findings()[0][0] == "store-emptied"
    restore()
    assert store.files() == before


def test_a_history_that_is_gone_goes_on_from_its_mirror(store, archive):
    before = store.files()
    mirrored(archive), shutil.rmtree(history())
    (store / "u.md").unlink()
    snapshot(), shutil.rmtree(archive / "history")
    restore()
    assert store.files() == before


@pytest.mark.parametrize("suffix", [".pack", ".idx"])
def test_a_pack_that_is_cut_short_costs_little(memory, suffix):
    memory.fill(STEMS), snapshot()
    memory.write("n0.md", note("second")), snapshot()
    (file,) = history().glob(f"objects/pack/*{suffix}")
    file.write_bytes(file.read_bytes()[:-60])
    before = memory.files()
    shutil.rmtree(memory.path)
    restore()
    assert memory.files() == before


@pytest.mark.parametrize("file", ["state.json", "config.toml"])
def test_damaged_state_or_configuration_stops_no_snapshot_and_no_restore(store, file):
    install_hooks()
    (configure("") if file == "config.toml" else own_folders.data_dir() / file).write_text("{ broken")
    store.write("u.md", note("by the hook")), store.wrote("u.md")
    store.write("v.md", note("by the command"))
    assert file in retain("memory", "snapshot").out
    assert [step["changed"] for step in log()[:2]] == [["v.md"], ["u.md"]]
    before = store.files()
    shutil.rmtree(store.path)
    restore()
    assert store.files() == before


def test_the_history_packs_itself_and_git_reads_it(memory, monkeypatch):
    memory.fill(STEMS)
    versions = {}
    for lines in range(200, 260):
        memory.write("n0.md", prose("a log", lines))
        versions[snapshot()] = prose("a log", lines)
    loose = sum(len(data) for data, *_ in contents(history()).values())
    monkeypatch.setattr(upkeep, "MOST_LOOSE", 100), monkeypatch.setattr(upkeep, "MOST_PACKS", 0)
    snapshot()
    assert (list(history().glob("objects/??/*")), len(list(history().glob("objects/pack/*")))) == ([], 2)
    assert sum(len(data) for data, *_ in contents(history()).values()) < loose / 5
    for id in list(versions)[::15]:
        restore("n0", "--at", id)
        assert memory.files()["n0.md"].decode() == versions[id]
    if shutil.which("git"):
        subprocess.run(["git", "--git-dir", history(), "fsck", "--full", "--strict"], check=True, capture_output=True)


def test_a_pack_that_does_not_read_back_replaces_nothing(memory, monkeypatch):
    memory.fill(STEMS), snapshot(), memory.write("n0.md", note("second")), snapshot()
    before, write_pack = set(history().glob("objects/*/*")), Objects.write_pack
    assert {"pack"} < {file.parent.name for file in before}
    monkeypatch.setattr(Objects, "write_pack", lambda objects, items: write_pack(objects, []))
    monkeypatch.setattr(upkeep, "MOST_LOOSE", 0), monkeypatch.setattr(upkeep, "MOST_PACKS", 0)
    snapshot()
    assert before < set(history().glob("objects/*/*"))


@given(*[st.lists(st.sampled_from([b"a\n", b"b" * 200 + b"\n", b"c" * 70_000, b"\n", b"\0"])).map(b"".join)] * 2)
def test_a_delta_gives_the_target(base, target):
    assert b"".join(apply_delta(base + b"x", upkeep.delta_between(base + b"x", target + b"y", b"\n"))) == target + b"y"


@pytest.mark.parametrize("call", ["write_atomic", "discard"])
@pytest.mark.parametrize("after", range(4))
def test_packing_that_is_cut_short_loses_nothing(memory, monkeypatch, call, after):
    memory.fill(STEMS), snapshot(), memory.write("n0.md", note("second")), snapshot()
    before, real, calls = memory.files(), getattr(fs, call), itertools.count()
    with monkeypatch.context() as patch, closing(History(history())) as opened, suppress(KeyboardInterrupt):
        patch.setattr(upkeep, "MOST_PACKS", 0)
        patch.setattr(fs, call, lambda *given, **more: real(*given, **more) if next(calls) < after else interrupt())
        upkeep.pack_if_due(opened)
    shutil.rmtree(memory.path)
    restore()
    assert (memory.files(), len(log()), verdict()) == (before, 4, True)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("place", ["history", "mirror"])
@pytest.mark.parametrize("length", [0, 30])
def test_packed_refs_that_are_cut_short(store, archive, place, length):
    mirror = mirrored(archive)
    repository = mirror if place == "mirror" else history()
    (ref,) = repository.glob("refs/heads/*")
    (repository / "packed-refs").write_bytes(ref.read_bytes()[:length]), ref.unlink()
    assert verdict() is False
    retain("memory", "snapshot")
    assert (verdict(), len(log())) == (True, 1)
