"""`retain context --agent codex`."""

import pytest

from other_agents import CODEX
from world import Claude, retain


@pytest.fixture
def project(codex, home):
    project = Claude(home / "app")
    project.write(".git/HEAD"), project.write("sub/x")
    return project


def context(folder):
    return retain("context", folder, *CODEX, "--json").json


def loads(folder):
    return [
        (file["path"].replace("\\", "/").split("/home/")[-1], file["loaded_size"]) for file in context(folder)["files"]
    ]


def lines(count):
    return ("x" * 99 + "\n") * count


@pytest.mark.parametrize(("size", "rules"), [(32_768, []), (32_769, ["instructions-over-cap"])])
def test_a_projects_instructions_are_cut_after_32768_bytes(project, size, rules):
    project.write("AGENTS.md", lines(400)[:size])
    assert [finding["rule"] for finding in context(project.root)["findings"]] == rules
    assert loads(project.root) == [("app/AGENTS.md", 32_768)]


def test_the_limit_is_shared_from_the_root_down_and_the_users_own_file_has_none(project, codex, home):
    codex.write("AGENTS.md", lines(390)), (home / "AGENTS.md").write_text("above the project")
    project.write("AGENTS.md", lines(300)), project.write("sub/AGENTS.override.md", lines(100))
    project.write("sub/AGENTS.md", "passed over")
    expected = [(".codex/AGENTS.md", 39_000), ("app/AGENTS.md", 30_000), ("app/sub/AGENTS.override.md", 2768)]
    assert loads(project / "sub") == expected
    assert context(project / "sub")["findings"][0]["message"].startswith("Lines 28 to 100 (7,232 bytes) are cut")


@pytest.mark.parametrize(("trust", "size"), [("trusted", 200), ("untrusted", None), (None, 100)])
def test_a_projects_own_settings_count_only_if_it_is_trusted(project, codex, trust, size):
    table = f"[projects.'{project.root}']\ntrust_level = '{trust}'" if trust else ""
    codex.write("config.toml", f"project_doc_max_bytes = 100\n{table}")
    project.write(".codex/config.toml", "project_doc_max_bytes = 200"), project.write("AGENTS.md", lines(9))
    assert loads(project.root) == ([("app/AGENTS.md", size)] if size else [])


def test_the_middle_of_the_memory_summary_is_cut(project, codex):
    codex.write("memories/memory_summary.md", lines(2000))
    assert context(project.root)["not_loaded"][0]["reason"] == "features.memories is off"
    codex.write("config.toml", "[features]\nmemories = true")
    (finding,) = context(project.root)["findings"]
    assert (finding["rule"], finding["message"][:18]) == ("middle-cut", "Lines 51 to 1,950 ")


def test_broken_settings_are_named(project, codex):
    codex.write("config.toml", "[")
    assert "config.toml is not valid TOML" in retain("context", *CODEX, code=1).err


@pytest.mark.parametrize("value", ['"100"', "-1", "true"])
def test_a_limit_that_codex_would_refuse_is_named(project, codex, value):
    codex.write("config.toml", f"project_doc_max_bytes = {value}")
    assert "project_doc_max_bytes in " in retain("context", *CODEX, code=1).err
