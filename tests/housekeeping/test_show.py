from world import apply, retain


def test_a_run_is_named_by_its_id_the_start_of_it_or_its_manifest(claude, archive):
    session = claude.session(40)
    manifest = apply()
    run = manifest.parent.name
    for name in (run, run[:8], manifest):
        shown = retain("archive", "show", name, "--json").json
        assert (shown["run"], [record["id"] for record in shown["sessions"]]) == (run, [session])
    assert "There is no run '1999'" in retain("archive", "show", "1999", code=1).err


def test_a_session_leads_to_the_run_or_the_copy_that_has_it(claude, archive):
    moved, copied = claude.session(40), claude.session(1)
    run = apply("--copy-recent").parent.name
    assert retain("archive", "show", moved[:13], "--json").json["run"] == run
    for session in (moved, copied):
        assert f"retain show {session}" in retain("archive", "show", session).out
