from world import P, apply, configure, message, retain


def test_a_pinned_session_is_copied_once_for_each_change_and_never_unlinked(claude, archive):
    id = claude.session(40)
    retain("pin", id[:8])
    before = claude.contents()
    planned = retain("plan", "--json").json
    assert (planned["files"], len(planned["copies"])) == ([], 4)
    assert {entry["outcome"] for entry in retain("archive", "show", apply(), "--json").json["files"]} == {"copied"}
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


def test_a_pinned_session_is_at_risk_until_it_is_copied_and_undo_then_brings_it_back(claude, archive):
    id = claude.session(40)
    retain("pin", id)
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 1
    manifest = apply()
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 0
    (claude / P / f"{id}.jsonl").unlink()
    assert retain("undo", manifest, "--yes", "--json").json["restored"] == 1
