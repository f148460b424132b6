import json
import os
from contextlib import redirect_stdout

import pytest

from retain.agents.claude.paths import slug
from retain.cli.app import run
from world import Claude, Keyboard, configure, contents, not_root, posix, retain

SCOPED = "---\npaths:\n  - src/**\n---\nOnly there."
BODY = "Always call the indexing tool before you read any file."
BLOCK = f"<!-- BEGIN indexer -->\n{BODY}\n<!-- END indexer -->\n"


@pytest.fixture
def app(home):
    folder = Claude(home / "work/app")
    (folder / ".git").mkdir()
    return folder


@pytest.fixture
def context(app, home):
    """The report, with the paths in `loads`, `skips` and `found` made relative to home."""

    def report(*words, folder=app.root):
        def short(path):
            return os.path.relpath(path, home).replace(os.sep, "/")

        said = retain("context", folder, "--json", *words).json
        return said | {
            "loads": [short(file["path"]) for file in said["files"]],
            "skips": {short(file["path"]): file["reason"] for file in said["not_loaded"]},
            "found": [(finding["rule"], short(finding["subject"])) for finding in said["findings"]],
        }

    return report


def write_index(claude, app, text):
    return claude.write(f"projects/{slug(app.root)}/memory/MEMORY.md", text)


def test_files_are_listed_in_load_order_and_nothing_changes(claude, app, home, context):
    names = [".claude/CLAUDE.md", ".claude/rules/a.md", "work/CLAUDE.md"]
    names += [f"work/app/{name}" for name in ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/a/b.md")]
    names += ["work/app/CLAUDE.local.md", f".claude/projects/{slug(app.root)}/memory/MEMORY.md"]
    for name in names:
        Claude(home).write(name)
    before = contents(home)
    assert context()["loads"] == names
    assert contents(home) == before


def test_the_default_is_the_current_folder_and_a_missing_one_is_an_error(app, home, monkeypatch):
    monkeypatch.chdir(app.root)
    assert "loads no instructions" in retain("context").out
    assert "no folder" in retain("context", "absent", code=1).err
    assert "no folder" in retain("context", "--claude-dir", "absent", code=1).err
    file = Claude(home / "other").write("CLAUDE.md")
    assert retain("context", "--claude-dir", home / "other", "--json").paths == {str(file)}


def test_size_is_of_the_file_and_loaded_size_of_what_the_model_sees(app, context):
    file = app.write("CLAUDE.md", "\ufeff---\r\na: b\r\n---\r\n<!-- hidden -->\r\né\r\n")
    assert context()["files"] == [
        {"path": str(file), "size": file.stat().st_size, "kind": "instructions", "loaded_size": 2, "imported_by": None}
    ]


def test_what_does_not_load_has_a_reason(claude, app, context):
    app.write("CLAUDE.md", "Ask @someone. See @gone.md and @../out.md and @a.png")
    for name in ("AGENTS.md", "sub/CLAUDE.md", ".claude/rules/a.txt", "../out.md", "a.png"):
        app.write(name)
    app.write(".claude/rules/b.md", SCOPED)
    said = context()
    assert (said["loads"], said["found"]) == (["work/app/CLAUDE.md"], [])
    assert said["skips"] == {
        "work/app/gone.md": "imported, but not there",
        "work/out.md": "outside the folder, and not yet allowed",
        "work/app/a.png": "not a type that can be imported",
        "work/app/.claude/rules/a.txt": "a rule must end in .md",
        "work/app/.claude/rules/b.md": "waits for a file in its paths",
        "work/app/AGENTS.md": "a CLAUDE.md takes its place",
        "work/app/sub/CLAUDE.md": "waits for a read in its folder",
    }


def test_agents_md_loads_until_the_chain_has_a_claude_md(claude, app, context):
    claude.write("CLAUDE.md")
    app.write("AGENTS.md")
    assert context()["loads"] == [".claude/CLAUDE.md", "work/app/AGENTS.md"]
    app.write("../CLAUDE.md")
    assert context()["loads"] == [".claude/CLAUDE.md", "work/CLAUDE.md"]


def test_imports_go_four_hops_and_a_cycle_ends(app, context):
    head = app.write("CLAUDE.md", "See @1.md, not `x @5.md `.\n```\n@5.md\n```\n<!-- @5.md -->")
    for hop in range(1, 6):
        app.write(f"{hop}.md", f"@{hop + 1}.md @CLAUDE.md @1.md")
    said = context()
    assert said["loads"] == [f"work/app/{name}.md" for name in ("CLAUDE", 1, 2, 3, 4)]
    assert said["files"][1]["imported_by"] == str(head)
    assert said["skips"] == {"work/app/5.md": "more than 4 imports deep"}


def test_imports_from_outside_load_for_the_user_or_once_allowed(claude, app, context):
    claude.write("CLAUDE.md", "@~/mine.md")
    claude.write("../mine.md")
    app.write("CLAUDE.md", "@../out.md")
    app.write("../out.md")
    assert context()["loads"] == [".claude/CLAUDE.md", "mine.md", "work/app/CLAUDE.md"]
    projects = {app.root.as_posix(): {"hasClaudeMdExternalIncludesApproved": True}}
    claude.write(".claude.json", json.dumps({"projects": projects}))
    assert context()["loads"][-1] == "work/out.md"


def test_excluded_files_do_not_load(claude, app, context):
    claude.settings(claudeMdExcludes=["**/work/CLAUDE.md"])
    app.write("../CLAUDE.md")
    assert context()["skips"] == {"work/CLAUDE.md": "named in claudeMdExcludes"}


def test_the_index_is_cut_at_the_configured_cap(claude, app, context):
    write_index(claude, app, "- a\n" * 5)
    assert context()["found"] == []
    configure("[memory]\nmax_lines = 3")
    said = context()
    assert (said["files"][0]["size"], said["files"][0]["loaded_size"]) == (20, 11)
    assert "line 3 of 5" in said["findings"][0]["message"]


def test_memory_can_be_turned_off(claude, app, context, monkeypatch):
    write_index(claude, app, "- a")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
    assert list(context()["skips"].values()) == ["CLAUDE_CODE_DISABLE_AUTO_MEMORY is set"]
    monkeypatch.delenv("CLAUDE_CODE_DISABLE_AUTO_MEMORY")
    claude.settings(autoMemoryEnabled=False)
    assert list(context()["skips"].values()) == ["autoMemoryEnabled is false"]


def test_only_descriptions_count_of_skills_commands_and_agents(claude, app, context):
    claude.write("skills/a/SKILL.md", "---\ndescription: Four\n---\n" + "body " * 20_000)
    app.write(".claude/skills/a/SKILL.md", "---\ndescription: Shadowed\n---\n")
    app.write(".claude/skills/b/SKILL.md", f"---\ndescription: {'x' * 2000}\n---\n")
    app.write(".claude/skills/c/SKILL.md", "---\ndescription: x\ndisable-model-invocation: true\n---\n")
    app.write(".claude/commands/d.md", "# Title\nBody")
    app.write(".claude/agents/e.md", "---\nname: e\ndescription: Two: words\n---\n")
    said = context()
    sizes = [(file["kind"], file["size"]) for file in said["files"]]
    assert sizes == [("skill", 4), ("skill", 1536), ("command", 5), ("agent", 10)]
    assert (len(said["skips"]), said["found"]) == (2, [])
    for number in range(20):
        claude.write(f"commands/{number}.md", f"---\ndescription: {'x' * 1000}\n---\n")
    assert context()["found"] == [("crowded-descriptions", "work/app")]


def test_a_file_above_the_project_is_found_but_not_the_users_or_the_repositorys_own(claude, app, context):
    claude.write("CLAUDE.md")
    app.write("CLAUDE.md")
    deep = app.write("packages/a/CLAUDE.md").parent
    assert context(folder=deep)["found"] == []
    app.write("../CLAUDE.md")
    assert context(folder=deep)["found"] == [("above-project", "work/CLAUDE.md")]


def test_a_home_under_git_is_not_one_project(home, context):
    Claude(home).write(".git/HEAD")
    Claude(home).write("CLAUDE.md")
    assert context(folder=Claude(home / "notes").root)["found"] == [("above-project", "CLAUDE.md")]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<!-- BEGIN TOOL INTEGRATION v:1 hash:0a1b -->", "<!-- END TOOL INTEGRATION -->"),
        ("<!-- tool:start -->", "<!-- tool:end -->"),
        ("<!-- BEGIN:tool-rules -->", "<!-- END:tool-rules -->"),
        ("<!-- TOOL_START: do not edit -->", "<!-- TOOL_END -->"),
        ("<!-- tool v2 -->", "<!-- /tool -->"),
        ("<!-- BEGIN tool -->", "<!-- END -->"),
        ("# >>> tool >>>", "# <<< tool <<<"),
        ("# BEGIN tool", "# END tool"),
        ("<claude-mem-context>", "</claude-mem-context>"),
    ],
)
def test_an_injected_block_is_found(app, context, opening, closing):
    app.write("CLAUDE.md", f"\ufeff{opening}\r\n{BODY}\r\n{closing}\r\nMine.\r\n")
    (finding,) = context()["findings"]
    assert (finding["rule"], finding["message"][:9]) == ("injected-block", "Lines 1-3")


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{BLOCK}```",
        "# Start here\nRead.\n# End\n",
        "<important>\nRead.\n</important>",
        "<!-- toc:start -->\n- [A](#a)\n<!-- toc:end -->",
        "<!-- prettier-ignore-start -->\n|a|\n<!-- prettier-ignore-end -->",
        "<!-- BEGIN tool -->\n<!-- END tool -->\nMine.",
        "<!-- start with the tests -->\nRead.\n<!-- the front end is next -->",
        "A long paragraph. " * 100 + "\nA line of an ordinary file." * 500,
    ],
    ids=range(8),
)
def test_ordinary_text_gives_no_finding(app, context, text):
    app.write("CLAUDE.md", text)
    assert context()["found"] == []


def test_the_same_block_is_found_in_other_agents_files(app, context):
    app.write("CLAUDE.md", BLOCK)
    app.write("AGENTS.md", BLOCK.replace("Always", "Often"))
    app.write("GEMINI.md", "Unrelated.")
    app.write(".cursorrules", BODY)
    app.write(".github/copilot-instructions.md", BLOCK)
    copies = [path for rule, path in context()["found"] if rule == "injected-copy"]
    assert copies == [f"work/app/{name}" for name in ("AGENTS.md", ".cursorrules", ".github/copilot-instructions.md")]


def test_a_bloated_file_and_its_huge_line_are_found(app, context):
    app.write("CLAUDE.md", "@handover.md")
    app.write("handover.md", "A line of the handover.\n" * 7500 + "x" * 65_000)
    said = context()
    assert said["found"] == [("bloated-file", "work/app/handover.md"), ("huge-line", "work/app/handover.md")]
    assert "Line 7,501 is 65.0 kB" in said["findings"][1]["message"]


@posix
def test_bad_input_stops_nothing(claude, app, context):
    claude.write("settings.json", "{broken")
    claude.write(".claude.json", "[]")
    app.write(".claude/settings.json", '{"claudeMdExcludes": [1], "env": 2}')
    app.write("CLAUDE.md", b"\xff\0 @pipe.md @loop.md @huge.md @a\0b @" + b"n" * 5000 + b"\n" + BLOCK.encode())
    app.write("huge.md", "x" * 5_000_000)
    app.write(".claude/rules/good\x1b.md")
    app.write(".claude/skills/.DS_Store")
    for name in ("pipe.md", "GEMINI.md"):
        os.mkfifo(app / name)
    for name, target in [("loop.md", "loop.md"), (".claude/rules/again", "."), ("CLAUDE.local.md", "absent")]:
        (app / name).symlink_to(target)
    said = context()
    assert said["loads"] == ["work/app/CLAUDE.md", "work/app/.claude/rules/good\x1b.md"]
    faults = [path for rule, path in said["found"] if rule == "cannot-load"]
    assert faults == [f"work/app/{name}.md" for name in ("pipe", "loop", "huge", "CLAUDE.local")]
    assert "\x1b" not in retain("context", app.root).out


@not_root
def test_an_unreadable_file_or_folder_is_a_finding(app, context):
    app.write("CLAUDE.md").chmod(0)
    app.write(".claude/rules/a.md").parent.chmod(0)
    found = context()["found"]
    (app / ".claude/rules").chmod(0o700)
    assert found == [("cannot-load", "work/app/CLAUDE.md"), ("cannot-load", "work/app/.claude/rules")]


def test_the_page_fits_80_columns(claude, app, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    write_index(claude, app, "- a\n" * 300)
    app.write("CLAUDE.md", BLOCK)
    for number in range(9):
        app.write(f".claude/rules/{'long' * 20}{number}.md", SCOPED)
    with redirect_stdout(Keyboard("")) as terminal:
        assert run(["context", str(app.root)]) == 0
    lines = terminal.getvalue().splitlines()
    assert any("4 more" in line for line in lines)
    # A whole path is never broken.
    assert [line for line in lines if len(line) > 80 and " " in line.strip()] == []
