import os

import pytest

from world import APP, P, configure, posix, retain

S = "0a1b2c3d-0000-4000-8000-00000000abcd"
GREEDY = '[rules.all]\nverdict = "byproduct"\npatterns = ["**"]'


def verdict(path):
    said = retain("explain", path, "--json").json
    return said["verdict"], said["rule"]


@pytest.mark.parametrize(
    "path",
    [
        f"{P}/{S}/notes.md",
        f"{P}/results.jsonl",
        f"{P}/{S}.jsonl.conflict.20260101",
        f"{P}/{S}.jsonl/inside.txt",
        f"{P}/{S}/tool-results/a.txt.bak",
        f"{P}/memory_backup_2026/a.md",
        f"{P}/specs/{S}.jsonl",
        "debug/notes.txt",
        f"mine/debug/{S}.txt",
        "tasks/team-list/1.json",
    ],
)
def test_what_a_user_put_there_is_unknown(claude, path):
    assert verdict(claude.write(path, days=400))[0] == "unknown"
    assert retain("plan", "--json").paths == set()


@pytest.mark.parametrize(
    "path",
    [
        f"{P}/memory/{S}.jsonl",
        f"{P}/Memory/a.md",
        f"{P}/MEMORY/deep/a.md",
        "agent-memory/a/b.md",
        "claude.MD",
        *(f"{name}/a" for name in ("rules", "skills/debug", "agents", "commands", "plans", "sessions", "backups")),
        "history.jsonl",
        "settings.json",
        ".credentials.json",
    ],
)
def test_no_policy_lowers_the_floor(claude, path):
    configure(GREEDY)
    claude.write(path, "{}", days=400)
    claude.write("junk.log", days=400)
    assert verdict(path)[0] == "knowledge"
    assert retain("plan", "--json").paths == {"junk.log"}


def test_a_store_that_settings_put_among_byproducts_is_protected(claude):
    claude.write(f"file-history/{S}/note.md", days=400)
    assert retain("plan", "--json").paths
    claude.settings(autoMemoryDirectory=str(claude / f"file-history/{S}"))
    assert retain("plan", "--json").paths == set()


@posix
def test_what_a_store_links_to_is_protected(claude):
    note = claude.write(f"file-history/{S}/note.md", days=400)
    (claude / P).mkdir(parents=True)
    os.symlink(note.parent, claude / P / "memory")
    assert verdict(note) == ("knowledge", "floor:memory")
    assert retain("plan", "--json").paths == set()


def test_a_user_can_add_a_rule(claude):
    claude.write("telemetry/a.json", days=40)
    configure('[rules.telemetry]\nverdict = "byproduct"\npatterns = ["/telemetry/"]')
    assert verdict("telemetry/a.json") == ("byproduct", "telemetry")


def test_a_knowledge_rule_beats_a_byproduct_rule(claude):
    id = claude.session(40)
    configure('[rules.mine]\nverdict = "knowledge"\npatterns = ["out.txt"]')
    assert verdict(f"{P}/{id}/tool-results/out.txt") == ("knowledge", "mine")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('older_then = "3d"', "`older_then` (did you mean `older_than`?)"),
        ('[rules.x]\nverdict = "byproduct"\npaterns = ["a"]', "rules.x.paterns"),
        ('[rules.transcript]\nolder_than = "3d"', "did you mean `transcripts`"),
        (f"[projects.'{APP}']\nolder_than = '3m'", "ambiguous"),
        ('[rules.x]\nverdict = "junk"\npatterns = ["a"]', "`verdict` must be"),
        ('[rules.x]\nverdict = "byproduct"\npatterns = ["../a"]', "not a path below"),
        ("archive = 3", "archive"),
        ("not toml", "not valid TOML"),
        ("version = 2", "Upgrade retain"),
    ],
)
def test_a_fault_in_the_configuration_names_the_file_and_the_key(claude, text, named):
    path = configure(text)
    error = retain("plan", code=1).err
    assert str(path) in error
    assert named in error
