import pytest

from notes import install_hooks
from world import read_json, retain

THEIRS = {"model": "x", "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo hi"}]}], "Stop": []}}


@pytest.mark.parametrize("values", [THEIRS, {}])
def test_install_merges_is_idempotent_and_remove_takes_only_ours(claude, values):
    path = claude.settings(**values)
    retain("hooks", "install", code=1)
    install_hooks("--ask")
    once = path.read_bytes()
    assert install_hooks("--json").json["changed"] is False
    assert path.read_bytes() == once
    assert retain("hooks", "status", "--json").json["user"]["options"] == ["ask"]
    retain("hooks", "remove", "--yes")
    assert read_json(path) == values
