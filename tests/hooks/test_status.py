import sys

from notes import install_hooks
from world import retain


def test_status_says_when_the_hooks_cannot_run(claude, home, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(home / "old python"))
    install_hooks()
    assert "has moved" in retain("hooks", "status", code=1).out
