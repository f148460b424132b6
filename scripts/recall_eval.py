"""Measure recall on model-labelled queries: .venv/bin/python scripts/recall_eval.py held_out

`tuning` and `held_out` are in recall_set/, for a generated store. For stores of your own, give each store's folder and
then a file of queries, with lines such as {"query": "why do deploys hang", "note": "deploy.md"}. The note of an
unrelated query is null. No index is loaded, so the hook may cue any note.
"""

import argparse
import io
import json
import os
import shutil
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import sample
from demo import FOLDERS

from retain.agents.claude.paths import slug
from retain.cli.app import run
from retain.hooks import entry

SET = Path(__file__).with_name("recall_set")
PADDED = 5000


def read(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def build(project: Path, notes: list[dict], total: int) -> Path:
    claude_dir = Path(os.environ["CLAUDE_CONFIG_DIR"])
    store = claude_dir / "projects" / slug(project) / "memory"
    store.mkdir(parents=True)
    project.mkdir()
    sample.Sample(claude_dir, 0, sample.MIB, 1_700_000_000).store(str(project), total - len(notes), 0)
    for note in notes:
        head = "".join(f"{key}: {note[key]}\n" for key in ("name", "description", "type"))
        (store / f"{note['name']}.md").write_text(f"---\n{head}---\n\n{note['body']}\n", encoding="utf-8")
    return store


def copied(project: Path, original: Path) -> Path:
    """Its index stays as a file of set-aside lines, where the cues count and nothing loads."""
    store = shutil.copytree(original, Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", slug(project), "memory"))
    project.mkdir(), (store / "generated").mkdir(exist_ok=True)
    (store / "MEMORY.md").replace(store / "generated/displaced-lines.md")
    return store


def top_twenty(store: Path, query: str) -> list[str]:
    with redirect_stdout(io.StringIO()) as out:
        run(["memory", "recall", "--store", str(store), "--limit", "20", "--json", "--", query])
    return [result["note"] for result in json.loads(out.getvalue())["results"]]


def cues(project: Path, query: str, session: str) -> str:
    call = json.dumps({"session_id": session, "cwd": str(project), "prompt": query})
    with redirect_stdout(io.StringIO()) as out, mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(call.encode()))):
        entry.main(["UserPromptSubmit"])
    return json.loads(out.getvalue())["hookSpecificOutput"]["additionalContext"] if out.getvalue() else ""


def rate(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / max(len(outcomes), 1):.0%})"


def measure(project: Path, store: Path, queries: list[dict], outcomes: dict[str, list[bool]]) -> None:
    for number, case in enumerate(queries):
        told = cues(project, case["query"], f"session-{number}")
        if case["note"]:
            note, ranked = f"{case['note'].removesuffix('.md')}.md", top_twenty(store, case["query"])
            outcomes["The right note is in the top three"].append(note in ranked[:3])
            outcomes["It is in the top twenty"].append(note in ranked)
            outcomes["The hook cues it"].append(str(store / note) in told)
        else:
            outcomes["The hook is silent on an unrelated prompt"].append(not told)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("given", nargs="+", metavar="tuning | held_out | STORE QUERIES ...")
    given, outcomes = parser.parse_args().given, defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        with mock.patch.dict(os.environ, {name: str(home / path) for name, path in FOLDERS.items()}, clear=True):
            if len(given) == 1:
                store = build(home / "project", read(SET / "notes.jsonl"), PADDED)
                measure(home / "project", store, read(SET / f"{given[0]}.jsonl"), outcomes)
            for number, (original, queries) in enumerate(zip(given[::2], given[1::2], strict=False)):
                project = home / f"project{number}"
                measure(project, copied(project, Path(original)), read(Path(queries)), outcomes)
    for what, found in sorted(outcomes.items()):
        print(f"| {what} | {rate(found)} |")


if __name__ == "__main__":
    main()
