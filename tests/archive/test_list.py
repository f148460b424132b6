from archives import S
from world import APP, P, apply, message, retain


def test_list_and_show_say_what_was_approved_and_what_is_there(claude, archive):
    claude.session(40, "why is [bold] the build red")
    claude.write(f"{P}/{S}.jsonl", message(40) + b'{"type":"custom-title","customTitle":"Release"}\n')
    run = apply().parent.name
    assert run in retain("archive", "list").out
    assert "Release" in retain("archive", "list", "--sessions").out
    shown = retain("archive", "show", run[:12]).out
    assert all(text in shown for text in ("with --yes", "Move 2 sessions, 5 files", APP, "why is [bold] the build red"))
