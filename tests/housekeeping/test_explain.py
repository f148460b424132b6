from world import P, retain


def test_explain_says_why_and_when(claude):
    old, new = claude.session(40), claude.session(3)
    assert "It would move today" in retain("explain", claude / P / f"{old}.jsonl").out
    assert "becomes eligible on" in retain("explain", f"file-history/{new}/0a1b@v1").out
    assert "outside" in retain("explain", claude.root.parent / "x", code=1).err
