import json
import os
import subprocess
import sys
import time
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retain.archive import volumes
from retain.archive.search import Query
from world import APP, P, apply, configure, contents, linux, message, read_json, retain, stamp

S = "0a1b2c3d-0000-4000-8000-00000000abcd"


def found(*words, code=0):
    return [hit["session"] for hit in retain("archive", "search", *words, "--json", code=code).json["results"]]


def prune(*words):
    """In a process of its own: the trash library reads the home folder once, on import."""
    command = [sys.executable, "-m", "retain", "archive", "prune", "--older-than", "0h", "--yes", "--json", *words]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_list_and_show_say_what_was_approved_and_what_is_there(claude, archive):
    claude.session(40, "why is [bold] the build red")
    claude.write(f"{P}/{S}.jsonl", message(40) + b'{"type":"custom-title","customTitle":"Release"}\n')
    run = apply().parent.name
    assert run in retain("archive", "list").out
    assert "Release" in retain("archive", "list", "--sessions").out
    shown = retain("archive", "show", run[:12]).out
    assert all(text in shown for text in ("with --yes", "Move 2 sessions, 5 files", APP, "why is [bold] the build red"))


@pytest.mark.parametrize("flags", [(), ("--compress",)])
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_search_finds_text_as_it_was_typed(claude, archive, flags, ensure_ascii):
    said = f'She wrote "it’s C:\\tmp/<a>"\nthen {unicodedata.normalize("NFD", "Éé café")}, 認証エラー, Привет 😀'
    record = {"type": "assistant", "timestamp": stamp(40), "message": {"content": [{"type": "text", "text": said}]}}
    line = json.dumps(record, ensure_ascii=ensure_ascii).replace("/", "\\/").replace("<", "\\u003C")
    claude.write(f"{P}/{S}.jsonl", message(41, "pad " * 100_000) + line.encode())
    claude.session(40)
    apply(*flags)
    for text in ['"it\'s c:\\tmp/<a>" then', "CAFÉ", "éÉ", "認証", "пРИВЕТ", "😀", '"']:
        assert found(text) == [S], text
    assert found("cafe ") == found("timestamp") == []


@given(st.lists(st.sampled_from([b"ab", b"needle", b"\n", b"x" * 9]), max_size=12), st.integers(1, 9))
def test_the_picked_lines_do_not_depend_on_where_chunks_end(parts, size):
    data = b"".join(parts)
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    assert list(Query("Needle").lines(chunks)) == [line for line in data.splitlines(True) if b"needle" in line]


def test_search_by_project_and_date_skips_tool_output(claude, archive):
    old, new = claude.session(90, "the token expired"), claude.session(20, "token again", cwd="/w/api")
    claude.write(f"{P}/{S}.jsonl", message(40, [{"type": "tool_result", "content": "token"}]))
    apply()
    assert found("token") == [new, old]
    assert found("token", "--project", "api") == found("token", "--since", stamp(30)) == [new]
    assert found("token", "--before", stamp(30)) == [old]
    assert "user: the token expired" in retain("archive", "search", "token").out


def test_search_says_what_it_could_not_read(claude, archive):
    claude.session(40, "needle " * 700_000), claude.session(40, "needle", sidecars=False)
    apply()
    assert len(found("needle", code=3)) == 1
    assert "over 4 MiB" in retain("archive", "search", "needle", code=3).out


def test_restore_brings_one_session_with_fresh_times(claude, archive, home):
    id, _ = claude.session(40, cwd=str(home)), claude.session(40)
    apply("--compress")
    out = retain("archive", "restore", id[:8], "--yes").out
    assert out.rstrip().endswith(f"claude --resume {id}")
    assert len(claude.contents()) == 4
    assert all(id in path and mtime > (time.time() - 600) * 1e9 for path, (_, _, mtime) in claude.contents().items())
    assert retain("plan", "--json").paths == set()
    assert "no session" in retain("archive", "restore", "zzz", "--yes", code=1).err


def test_undo_to_another_folder(claude, archive, home):
    claude.session(40)
    before = claude.contents()
    apply()
    retain("undo", "--to", claude / P / "memory", "--yes", code=1)
    retain("undo", "--to", home / "look", "--yes")
    assert (contents(home / "look"), claude.contents()) == (before, {})


@pytest.mark.parametrize("flags", [(), ("--compress",)])
def test_verify_names_each_fault_and_undo_restores_the_rest(claude, archive, flags):
    claude.session(40)
    run = apply(*flags).parent
    assert retain("archive", "verify", "--json").json["files"] == 4
    flipped, cut, missing, whole = sorted(path for path in (run / "files").rglob("*") if path.is_file())
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"?")
    cut.write_bytes(cut.read_bytes()[:-5])
    missing.unlink()
    (run / "files/extra").write_text("x")
    (run / "files/.DS_Store").write_text("x")
    faults = {fault["path"]: fault["kind"] for fault in retain("archive", "verify", "--json", code=1).json["problems"]}
    kinds = {flipped: "damaged", cut: "damaged", missing: "missing", run / "files/extra": "stray"}
    assert faults == {str(path): kind for path, kind in kinds.items()}
    retain("undo", "--yes", code=3)
    assert list(claude.contents()) == [whole.relative_to(run / "files").as_posix().removesuffix(".zst")]


def test_a_pinned_session_is_copied_once_for_each_change_and_never_unlinked(claude, archive):
    id = claude.session(40)
    retain("pin", id[:8])
    before = claude.contents()
    planned = retain("plan", "--json").json
    assert (planned["files"], len(planned["copies"])) == ([], 4)
    assert {entry["outcome"] for entry in read_json(apply())["files"]} == {"copied"}
    assert claude.contents() == before
    assert retain("apply", "--yes", "--json").json["run"] is None
    claude.write(f"{P}/{id}.jsonl", message(39), days=39)
    apply()
    (claude / P / f"{id}.jsonl").unlink()  # the client's sweep
    retain("archive", "restore", id, "--yes")
    assert (claude / P / f"{id}.jsonl").read_bytes().count(b"\n") == 1
    retain("unpin", id)
    assert retain("plan", "--json").sessions == {id}


def test_a_session_kept_for_ever_is_copied(claude, archive):
    claude.session(1)
    configure("[projects.app]\nolder_than = 'forever'")
    assert retain("apply", "--yes", "--json").json["copied_files"] == 4


def test_keep_last_counts_in_each_project(claude):
    oldest, _, _ = claude.session(50), claude.session(40), claude.session(90, cwd="/w/b")
    assert retain("plan", "--keep-last", "1", "--json").sessions == {oldest}


def test_max_size_becomes_a_cutoff(claude):
    ids = [claude.session(days, "x" * 100_000) for days in (9, 5, 3, 1)]
    planned = retain("plan", "--max-size", "250kB", "--json")
    assert planned.sessions == set(ids[:2])
    assert retain("plan", "--before", planned.json["cutoff"], "--json").sessions == set(ids[:2])
    assert retain("plan", "--max-size", "1GiB", "--json").paths == set()


@linux
def test_prune_trashes_whole_runs_but_none_with_a_pinned_or_restored_session(claude, archive):
    plain, pinned, restored = ((claude.session(400), apply().parent) for _ in range(3))
    retain("pin", pinned[0])
    retain("archive", "restore", restored[0], "--yes")
    stored = contents(plain[1])
    assert retain("archive", "prune", "--older-than", "1d", "--json").json["pruned"] == []
    retain("archive", "prune", "--older-than", "0h", code=1)
    assert prune()["pruned"] == [plain[1].name]
    assert contents(os.path.join(os.environ["XDG_DATA_HOME"], "Trash/files", plain[1].name)) == stored
    retain("unpin", pinned[0])
    assert prune()["pruned"] == [pinned[1].name]
    assert restored[1].exists()


def test_prune_stops_where_a_trash_is_in_doubt(claude, archive, monkeypatch):
    claude.session(40)
    run = apply().parent
    monkeypatch.setattr(volumes, "of", lambda path: volumes.Volume("/n", "//nas/a", "cifs", "rw", 9, 99, 99))
    assert str(run) in retain("archive", "prune", "--older-than", "0h", "--yes", code=1).err
    assert run.exists()


def test_a_pinned_session_is_at_risk_until_it_is_copied_and_undo_then_brings_it_back(claude, archive):
    id = claude.session(40)
    retain("pin", id)
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 1
    manifest = apply()
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 0
    (claude / P / f"{id}.jsonl").unlink()
    assert retain("undo", manifest, "--yes", "--json").json["restored"] == 1


@linux
def test_a_move_before_the_restore_does_not_free_a_run_and_restore_names_what_other_runs_hold(claude, archive):
    id = claude.session(40)
    first = apply()
    retain("undo", "--yes"), retain("unpin", id)
    (claude / P / id / "tool-results/out.txt").unlink()
    apply()
    assert f"--run {first.parent.name}" in retain("archive", "restore", id, code=1).out
    retain("undo", first, "--yes")
    assert first.parent.name not in prune()["pruned"]
