import time

from archives import prune
from copies import bytes_of, copy
from world import APP, P, apply, linux, retain


def test_restore_brings_one_session_with_fresh_times(claude, archive, home):
    id, _ = claude.session(40, cwd=str(home)), claude.session(40)
    apply("--compress", "--keep-last", "0")
    out = retain("archive", "restore", id[:8], "--yes").out
    assert out.rstrip().endswith(f"claude --resume {id}")
    assert len(claude.contents()) == 4
    assert all(id in path and mtime > (time.time() - 600) * 1e9 for path, (_, _, mtime) in claude.contents().items())
    assert retain("plan", "--json").paths == set()
    assert "no session" in retain("archive", "restore", "zzz", "--yes", code=1).err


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


def test_a_project_comes_back_from_every_run_and_from_the_copies(claude, archive):
    swept = claude.session(1)
    claude.session(60), copy()
    claude.session(40), claude.session(40, cwd=APP + "2")
    retain("undo", "--yes"), retain("unpin", "--restored")
    wanted = {path: data for path, data in bytes_of(claude).items() if "-app2" not in path}
    (other,) = (path.stem for path in claude.root.glob("projects/*-app2/*.jsonl"))
    apply(), (claude / P / f"{swept}.jsonl").unlink()
    retain("archive", "restore", "--project", "app", "--yes")
    assert bytes_of(claude) == {path: data for path, data in wanted.items() if other not in path}
    assert "no session of shop" in retain("archive", "restore", "--project", "shop", code=1).err
    retain("archive", "restore", swept, "--project", "app", code=2)
