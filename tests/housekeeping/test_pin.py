from copies import add_line, bytes_of, copied_files
from schedules import install
from world import P, configure, message, retain


def test_a_pinned_session_is_copied_once_for_each_change_and_never_unlinked(claude, archive):
    id = claude.session(40)
    retain("pin", id[:8])
    before = claude.contents()
    planned = retain("plan", "--json").json
    assert (planned["files"], len(planned["copies"])) == ([], 4)
    assert retain("apply", "--yes", "--json").json["copied_files"] == 4
    assert claude.contents() == before
    assert retain("apply", "--yes", "--json").json["copied_files"] == 0
    claude.write(f"{P}/{id}.jsonl", message(39), days=39)
    retain("apply", "--yes")
    (claude / P / f"{id}.jsonl").unlink()  # the client's sweep
    retain("archive", "restore", id, "--yes")
    assert (claude / P / f"{id}.jsonl").read_bytes().count(b"\n") == 1
    retain("unpin", id)
    assert retain("plan", "--json").sessions == {id}


def test_a_session_kept_for_ever_is_copied(claude, archive):
    claude.session(1)
    configure("[projects.app]\nolder_than = 'forever'")
    assert retain("apply", "--yes", "--json").json["copied_files"] == 4


def test_a_pinned_session_is_at_risk_until_it_is_copied_and_then_comes_back(claude, archive):
    id = claude.session(40)
    retain("pin", id)
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 1
    retain("apply", "--yes")
    assert retain("status", "--json").json["client_sweep"]["sessions"] == 0
    (claude / P / f"{id}.jsonl").unlink()
    assert retain("archive", "restore", "--vanished", "--yes", "--json").json["restored"] == 1


def test_a_pinned_session_that_grows_each_day_makes_no_run(claude, archive, home):
    id = claude.session(40)
    retain("pin", id), install()
    for day in range(3):
        add_line(claude, id, f"day {day}"), retain("schedule", "run")
    assert list(archive.glob("runs/*")) == []
    assert copied_files(archive) == {path: [data] for path, data in bytes_of(claude).items()}
    assert retain("undo", "--to", home / "look", "--yes", "--json").json["restored"] == 4
