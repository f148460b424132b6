from world import retain


def test_an_unpinned_session_moves_by_its_age_again(claude):
    session = claude.session(40)
    assert "Only a pinned or held one" in retain("unpin", session, code=1).err
    retain("pin", session)
    assert retain("plan", "--json").sessions == set()
    retain("unpin", session[:8])
    assert retain("plan", "--json").sessions == {session}


def test_all_that_an_undo_brought_back_can_move_again_but_for_the_pins(claude, archive):
    pinned, *others = (claude.session(40) for _ in range(3))
    retain("apply", "--yes")
    assert "retain unpin --restored" in retain("undo", "--yes").out
    assert "retain unpin --restored" in retain("plan").out
    retain("pin", pinned)
    assert len(retain("unpin", "--restored", "--json").json["released"]) == 3
    assert retain("plan", "--json").sessions == set(others)


def test_unpin_needs_a_session_or_the_flag(claude):
    retain("unpin", code=2), retain("unpin", "0a1b", "--restored", code=2)
