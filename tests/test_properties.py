import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from other_agents import as_lines
from retain.agents import registry
from world import ANYWHERE, Claude, P, configure, environment, message, retain, stamp

IDS = [f"0000000{n}-0000-4000-8000-000000000000" for n in range(3)]


class Layout(NamedTuple):
    """What each path is, stated apart from the classifier."""

    protected: list[str]
    strays: list[str]
    forms: list[str]  # of byproducts

    @property
    def byproducts(self):
        return [form.format(P=P, id=id, short=id[:8]) for id in IDS for form in self.forms]

    @property
    def paths(self):
        return self.protected + self.strays + self.byproducts


LAYOUTS = {
    "claude": Layout(
        [f"{P}/memory/a.md", f"{P}/memory/{IDS[0]}.jsonl", "projects/-q/Memory/MEMORY.md", "skills/debug/x.txt",
         "plans/p.md", "CLAUDE.md", "history.jsonl", "agent-memory/a/n.md", "uploads/u.png"],
        [f"{P}/data.jsonl", f"{P}/{IDS[1]}/notes.md", "projects/.stfolder/x", "cache/a.log", "top.txt"],
        ["{P}/{id}.jsonl", "{P}/{id}/tool-results/a.txt", "{P}/{id}/subagents/agent-1.jsonl", "debug/{id}.txt"],
    ),
    "codex": Layout(
        ["AGENTS.md", "AGENTS.override.md", "memories/raw_memories.md", f"Memories/rollout-1-{IDS[0]}.jsonl",
         "auth.json", "skills/debug/x.txt", "prompts/a.md", "rules/default.rules", "work.config.toml", "history.jsonl",
         "logs_2.sqlite", "logs_2.sqlite-wal", "sqlite/dev.db", "session_index.jsonl", "thread-writer-locks/x.lock"],
        ["sessions/2026/notes.md", "sessions/data.jsonl", "cache/a.log", "top.txt"],
        ["sessions/2026/01/02/rollout-1-{id}.jsonl", "archived_sessions/rollout-2-{id}_{id}.jsonl"],
    ),
    "gemini": Layout(
        ["GEMINI.md", "oauth_creds.json", "mcp-oauth-tokens.json", "projects.json", "tmp/skills/.project_root",
         "tmp/skills/memory/MEMORY.md", "tmp/memory/a.md", "tmp/app/plans/p.md", "tmp/app/chats/memory/a.jsonl",
         "skills/debug/x.txt", "commands/a.toml", "tmp/app/checkpoint-mine.json"],
        ["tmp/app/notes.md", "tmp/app/data.jsonl", "cache/a.log", "top.txt"],
        ["tmp/skills/chats/session-1-{short}.jsonl", "tmp/app/chats/{id}/a.jsonl", "tmp/app/logs/session-{id}.jsonl"],
    ),
}  # fmt: skip
PATTERNS = [
    "**",
    "/projects/",
    "/tmp/",
    "/sessions/",
    "/*/*/*/",
    "**/*.md",
    "**/*.jsonl",
    "/*/*/memory/",
    "/debug/",
    "/*",
]


def content(agent, path, days):
    first = {"timestamp": stamp(days), "type": "session_meta", "payload": {"id": path}}
    return as_lines([first]) if agent == "codex" else message(days, path)


def check(tmp_path, agent, tree, patterns, window, compress):
    home, layout = Path(tempfile.mkdtemp(dir=tmp_path)), LAYOUTS[agent]
    with mock.patch.dict(os.environ, environment(home)):
        folder = Claude(home / f".{agent}")
        for path, days in tree.items():
            folder.write(path, content(agent, path, days), days)
        if patterns:
            configure(f"[agents.{agent}.rules.mine]\nverdict = 'byproduct'\npatterns = {json.dumps(sorted(patterns))}")
        before = folder.contents()
        flags = ["--older-than", window, "--archive", home / "a", *ANYWHERE, *["--compress"] * compress, "--json"]
        flags += ["--keep-last", "0"]
        planned = retain("plan", "--agent", agent, *flags).paths
        retain("apply", "--agent", agent, "--yes", *flags)
        assert planned <= {*layout.byproducts, *GitIgnoreSpec.from_lines(patterns).match_files(layout.strays)}
        assert folder.contents() == {path: file for path, file in before.items() if path not in planned}
        if planned:
            retain("undo", "--agent", agent, "--no-touch", "--yes")
        assert folder.contents() == before
    return planned


@pytest.mark.parametrize("agent", registry.AGENTS)
@given(data=st.data(), window=st.sampled_from(["1d", "20d"]), compress=st.booleans())
def test_only_named_byproducts_change_and_undo_is_the_identity(tmp_path, agent, data, window, compress):
    trees = st.dictionaries(st.sampled_from(LAYOUTS[agent].paths), st.sampled_from([0, 10, 40, 400]), min_size=3)
    patterns = st.sets(st.sampled_from(PATTERNS), max_size=3)
    check(tmp_path, agent, data.draw(trees), data.draw(patterns), window, compress)


@pytest.mark.parametrize("agent", registry.AGENTS)
def test_a_rule_that_names_everything_takes_all_but_the_floor(tmp_path, agent):
    layout = LAYOUTS[agent]
    planned = check(tmp_path, agent, dict.fromkeys(layout.paths, 400), {"**"}, "1d", compress=True)
    assert planned == {*layout.byproducts, *layout.strays}
