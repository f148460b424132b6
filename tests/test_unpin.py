from world import retain


def test_an_unpinned_session_moves_by_its_age_again(claude):
    session = claude.session(40)
    assert "Only a pinned or held one" in retain("unpin", session, code=1).err
    retain("pin", session)
    assert retain("plan", "--json").sessions == set()
    retain("unpin", session[:8])
    assert retain("plan", "--json").sessions == {session}
