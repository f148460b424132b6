import json
import os
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import example, given
from hypothesis import strategies as st

from world import ANYWHERE, Claude, P, configure, environment, message, retain

IDS = [f"0000000{n}-0000-4000-8000-000000000000" for n in range(3)]
# What each path is, stated apart from the classifier.
PROTECTED = [f"{P}/memory/a.md", f"{P}/memory/{IDS[0]}.jsonl", "projects/-q/Memory/MEMORY.md", "skills/debug/x.txt",
             "plans/p.md", "CLAUDE.md", "history.jsonl", "agent-memory/a/n.md", "uploads/u.png"]  # fmt: skip
STRAYS = [f"{P}/data.jsonl", f"{P}/{IDS[1]}/notes.md", "projects/.stfolder/x", "cache/a.log", "top.txt"]
FORMS = ["{P}/{id}.jsonl", "{P}/{id}/tool-results/a.txt", "{P}/{id}/subagents/agent-1.jsonl", "debug/{id}.txt"]
BYPRODUCTS = [form.format(P=P, id=id) for id in IDS for form in FORMS]
# Each pattern, with the strays that it names.
PATTERNS = {
    "**": STRAYS,
    "/projects/": STRAYS[:3],
    "projects/*/*/": STRAYS[1:2],
    "**/*.md": STRAYS[1:2],
    "**/*.jsonl": STRAYS[:1],
    "projects/*/memory/": [],
    "debug/": [],
    "*": STRAYS[4:],
}

trees = st.dictionaries(st.sampled_from(PROTECTED + STRAYS + BYPRODUCTS), st.sampled_from([0, 10, 40, 400]), min_size=3)


@given(trees, st.sets(st.sampled_from(sorted(PATTERNS)), max_size=3), st.sampled_from(["1d", "20d"]), st.booleans())
@example(dict.fromkeys(PROTECTED + STRAYS + BYPRODUCTS, 400), {"**"}, "1d", True)
def test_only_named_byproducts_change_and_undo_is_the_identity(tmp_path, tree, patterns, window, compress):
    home = Path(tempfile.mkdtemp(dir=tmp_path))
    with mock.patch.dict(os.environ, environment(home)):
        claude = Claude(home / ".claude")
        for path, days in tree.items():
            claude.write(path, message(days, path), days)
        if patterns:
            configure(f"[rules.mine]\nverdict = 'byproduct'\npatterns = {json.dumps(sorted(patterns))}")
        before = claude.contents()
        flags = ["--older-than", window, "--archive", home / "a", *ANYWHERE, *["--compress"] * compress, "--json"]
        planned = retain("plan", *flags).paths
        retain("apply", "--yes", *flags)
        assert planned <= {*BYPRODUCTS, *(stray for pattern in patterns for stray in PATTERNS[pattern])}
        assert claude.contents() == {path: file for path, file in before.items() if path not in planned}
        if planned:
            retain("undo", "--yes")
        assert claude.contents() == before
