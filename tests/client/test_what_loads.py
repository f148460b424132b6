"""The real client's request holds exactly the files and the index lines that we say it loads."""

import json
import re
from pathlib import Path

import pytest
from client.harness import Sandbox, needs_client

from retain.agents.claude import loader, stores

pytestmark = needs_client

# In a tree, § becomes a marker word of that file's own, and a Path makes a link. P is the project, and U the user's.
P, U = "repo/app", "home/.claude"
GIT = {"repo/.git/HEAD": "ref: refs/heads/main\n", "repo/.git/objects/x": "", "repo/.git/refs/x": ""}
SCOPED = "---\npaths:\n  - src/**\n---\n§"
INDEX = {f"{U}/settings.json": '{"autoMemoryDirectory": "~/notes"}', "home/notes/MEMORY.md": "- § @a.md"}


def plain(folder, names):
    return {f"{folder}/{name}": "§\n" for name in names.split()}


def described(**fields):
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in fields.items()) + "description: §\n---\nBody.\n"


CHAIN = {
    **GIT,
    **INDEX,
    **plain("home", "mine.md notes/a.md"),
    **plain(U, "CLAUDE.local.md AGENTS.md rules/deep/a.md"),
    **plain(".", "CLAUDE.md CLAUDE.local.md .claude/rules/a.md"),
    **plain("repo", ".claude/CLAUDE.md AGENTS.md beside.md app/inside.md"),
    **plain(P, ".claude/CLAUDE.md .claude/rules/a/b.md CLAUDE.local.md AGENTS.md GEMINI.md sub/CLAUDE.md"),
    f"{U}/CLAUDE.md": "§ @~/mine.md",
    "repo/CLAUDE.md": "§ @beside.md @app/inside.md",
    f"{P}/CLAUDE.md": "\ufeff---\r\nname: x\r\n---\r\n§\r\n",
}
IMPORTS = {
    f"{P}/CLAUDE.md": "§ @1.md, (@no1.md) @a.md#top **@b.md** @c\\ d.md me@no2.md @no3.png @Makefile @e.py @f.md.\n\n"
    "    @no4.md\n\n<!-- @no5.md -->\n\n- @g.md\n\n> @h.txt\n\n`x @no6.md `\n\n```\n@no7.md\n```\n\n"
    "|a|\n|-|\n|@no8.md|\n\n<div>\n@no9.md\n</div>\n\n<!-- c --> @i.md\n\n@../out.md @~/out.md @link.md @scoped.md",
    **{f"{P}/{hop}.md": f"§ @{hop + 1}.md @CLAUDE.md" for hop in range(1, 6)},
    **plain(P, "a.md b.md Makefile e.py f.md g.md h.txt i.md no3.png"),
    **plain(P, " ".join(f"no{number}.md" for number in range(1, 10))),
    **plain(".", "repo/out.md home/out.md linked.md"),
    f"{P}/c d.md": "§",
    f"{P}/link.md": Path("linked.md"),
    f"{P}/scoped.md": SCOPED,
}
RULES = {
    **plain(f"{P}/.claude/rules", "a.md .hidden.md b.txt C.MD"),
    **plain(".", f"out.md mine.md {P}/in.md {P}/always.md dotfiles/beside.md {U}/beside.md"),
    f"{P}/.claude/rules/scoped.md": SCOPED + " @../../always.md",
    f"{P}/.claude/rules/all.md": '---\npaths: "**"\n---\n§ @../../later.md',
    f"{P}/.claude/rules/none.md": "---\npaths: []\n---\n§",
    f"{P}/.claude/rules/comment.md": "<!-- § -->\n",
    f"{P}/.claude/rules/out.md": Path("out.md"),
    f"{P}/.claude/rules/in.md": Path(f"{P}/in.md"),
    f"{P}/later.md": SCOPED,
    f"{U}/rules/mine.md": Path("mine.md"),
    f"{U}/rules/scoped.md": SCOPED,
    f"{U}/CLAUDE.md": Path("dotfiles/claude.md"),
    "dotfiles/claude.md": "§ @beside.md",
}
ALLOWED = {
    f"{U}/.claude.json": '{"projects": {"ROOT/repo": {"hasClaudeMdExternalIncludesApproved": true}}}',
    **GIT,
}
DESCRIPTIONS = {
    **GIT,
    **{f"{place}/skills/{name}/SKILL.md": described() for place, name in [(U, "a"), (".claude", "b")]},
    **{f"repo/.claude/skills/{name}/SKILL.md": described() for name in ("a", "c", "d", "too/deep")},
    **{f"{P}/.claude/commands/{name}.md": described() for name in ("c", "e", "f", "group/f")},
    f"{P}/.claude/skills/d/SKILL.md": described(),
    f"{P}/.claude/skills/hidden/SKILL.md": described(**{"disable-model-invocation": "true"}),
    f"{P}/.claude/skills/scoped/SKILL.md": described(paths="src/**"),
    f"{P}/.claude/skills/bare/SKILL.md": "# §\n\nBody.",
    f"{U}/commands/e.md": described(),
    f"{U}/agents/a.md": described(name="same"),
    f"{U}/agents/b.md": described(name="mine"),
    f"{P}/.claude/agents/team/c.md": described(name="same"),
    f"{P}/.claude/agents/nameless.md": described(),
}
SHARED = plain(".", f"{U}/CLAUDE.md AGENTS.md {P}/.claude/rules/a.md {P}/AGENTS.md {P}/.claude/AGENTS.md")
TREES = {
    "chain": CHAIN,
    "imports": IMPORTS,
    "imports allowed from outside": IMPORTS | ALLOWED,
    "rules": RULES,
    "rules allowed from outside": RULES | ALLOWED,
    "descriptions": DESCRIPTIONS,
    "descriptions without git": {name: text for name, text in DESCRIPTIONS.items() if name not in GIT},
    "AGENTS.md alone": SHARED,
    "AGENTS.md by an empty CLAUDE.md": SHARED | {f"{P}/CLAUDE.md": "<!-- § -->"},
    "AGENTS.md by a local file": SHARED | plain(P, "CLAUDE.local.md"),
    "AGENTS.md below a CLAUDE.md": SHARED | plain(".", "CLAUDE.md"),
    "AGENTS.md imported": SHARED | {f"{P}/CLAUDE.md": "§ @AGENTS.md"},
    "too large": CHAIN | {f"{P}/CLAUDE.md": "§" + "x" * loader.LARGEST_FILE},
    "exclusions": CHAIN
    | {
        f"{U}/settings.json": '{"claudeMdExcludes": ["**/inside.md"]}',
        f"{P}/.claude/settings.json": '{"claudeMdExcludes": ["ROOT/CLAUDE.md", "**/rules/a/**", "CLAUDE.local.md"]}',
    },
    "memory off": CHAIN | {f"{P}/.claude/settings.json": '{"autoMemoryEnabled": false}'},
    "memory off by variable": CHAIN
    | {f"{P}/.claude/settings.json": '{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "true"}}'},
    "memory on by variable": CHAIN
    | {f"{P}/.claude/settings.json": '{"autoMemoryEnabled": false, "env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}}'},
    "worktree in its checkout": {
        **GIT,
        **plain("repo", "CLAUDE.md CLAUDE.local.md .claude/rules/a.md app/CLAUDE.md"),
        **{f"repo/{name}.md": described() for name in (".claude/commands/a", "app/.claude/commands/b")},
        "repo/.claude/agents/a.md": described(name="a"),
        "repo/.git/worktrees/app/HEAD": "ref: refs/heads/app\n",
        "repo/.git/worktrees/app/commondir": "../..\n",
        "repo/.git/worktrees/app/gitdir": f"ROOT/{P}/.git\n",
        f"{P}/.git": "gitdir: ROOT/repo/.git/worktrees/app\n",
    },
}


def plant(box, tree):
    """Returns the file of each marker."""
    box.project = box.root / P
    box.project.mkdir(parents=True)
    files = {}
    for number, (name, content) in enumerate(tree.items()):
        path = files[f"zq{number}qz"] = box.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(box.root / content)
        else:
            path.write_bytes(content.replace("§", f"zq{number}qz").replace("ROOT", str(box.root)).encode())
    return files


@pytest.mark.parametrize("name", TREES)
def test_the_request_holds_the_files_that_we_list_and_no_others(tmp_path, name):
    box = Sandbox(tmp_path)
    files = plant(box, TREES[name])
    listed = json.loads(box.retain("context", "--json").stdout)["files"]
    sent = [files[marker] for marker in re.findall(r"zq\d+qz", box.claude("hello").turns[0].text)]
    ours = [Path(file["path"]).resolve() for file in listed]
    assert sent
    assert sorted(ours) == sorted(sent)
    # Within one folder of rules, skills, commands or agents, the client's order is not ours.
    if not name.startswith(("rules", "descriptions", "worktree")):
        assert ours == sent


def entries(count, fill="", end="\n"):
    return "".join(f"- zq{number:03}qz {fill}{end}" for number in range(count))


# With this fill, 200 lines just fit if a line's end costs one unit, and do not if it costs two.
TIGHT = "x" * 114
INDEXES = {
    "over the line cap": entries(230),
    "over the size cap": entries(150, "x" * 200),
    "at both caps": entries(200, TIGHT),
    "CRLF": entries(200, TIGHT, "\r\n"),
    "emoji": entries(150, "😀" * 100),
    "CJK": entries(150, "中" * 200),
    "BOM and blank lines": "\ufeff\n\n" + entries(120, "x", "\n\n"),
    "front matter": "---\nname: zq900qz\n---\n\n" + entries(210),
    "entries between two rules": "---\n- zq900qz\n- zq901qz --- zq902qz\n" + entries(210),
    "block comments": "# Index\n\n<!-- zq900qz\n\nzq901qz -->\n\n\n"
    + entries(100)
    + "<!-- zq902qz -->\n"
    + entries(110),
    "inline comments": entries(210, "<!-- note -->"),
    "comments that count": "```\n<!-- zq900qz -->\n```\n- a\n  <!-- zq901qz -->\n" + entries(210) + "<!-- open",
    "a comment after a BOM": "\ufeff<!-- zq900qz -->\n" + entries(210),
    "text after a comment": "# Index\n<!-- zq900qz --> zq901qz\n\n<!-- a\nb --> zq902qz <!-- c -->\n" + entries(210),
    "CRLF with a block comment": "<!-- zq900qz -->\r\n" + entries(200, TIGHT, "\r\n"),
    "CRLF with only an inline comment": entries(200, "<!-- -->" + TIGHT[8:], "\r\n"),
    "CRLF with an unclosed comment": entries(199, TIGHT, "\r\n") + "<!-- zq900qz\r\n",
    "a lone CR": entries(120, "x\ry"),
    "a lone CR with a block comment": "<!-- a -->\n" + entries(120, "x\ry"),
    "a long first line": "zq900qz " + "😀" * 13_000 + " zq901qz\n" + entries(3),
}


@pytest.mark.parametrize("name", INDEXES)
def test_the_request_holds_the_index_lines_that_we_keep_and_no_others(tmp_path, name):
    box, data = Sandbox(tmp_path), INDEXES[name].encode()
    index = stores.of_project(box.claude_dir, box.project) / "MEMORY.md"
    index.parent.mkdir(parents=True)
    index.write_bytes(data)
    loaded = loader.load(data, loader.Cap())
    sent = box.claude("hello").turns[0].text
    # The client's warning quotes the first line that it cut.
    shown, warning, _ = sent.partition("> WARNING: MEMORY.md")
    kept = "\n".join(line.text for line in loaded.kept)
    assert re.findall(r"zq\d+qz", shown) == re.findall(r"zq\d+qz", kept)
    quoted = "".join(f"> {line}\n" for line in re.split(r"\r\n?|\n", kept.removesuffix("\r")))
    assert quoted + ("> \n" if warning else "</system-reminder>") in shown
    assert bool(warning) != loaded.is_whole
