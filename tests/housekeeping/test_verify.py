import pytest

from world import apply, retain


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
