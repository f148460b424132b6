"""Measure recall on the model-labelled queries in recall_set/: .venv/bin/python scripts/recall_eval.py held_out

No note of the set has a line in the index, so none loads and the hook may cue any of them.
"""

import argparse
import io
import json
import os
import tempfile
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


def read(name: str) -> list[dict]:
    return [json.loads(line) for line in (SET / f"{name}.jsonl").read_bytes().splitlines() if line.strip()]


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


def top_three(store: Path, query: str) -> list[str]:
    with redirect_stdout(io.StringIO()) as out:
        run(["memory", "recall", "--store", str(store), "--limit", "3", "--json", "--", query])
    return [result["note"] for result in json.loads(out.getvalue())["results"]]


def cues(project: Path, query: str, session: str) -> str:
    call = json.dumps({"session_id": session, "cwd": str(project), "prompt": query})
    with redirect_stdout(io.StringIO()) as out, mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(call.encode()))):
        entry.main(["UserPromptSubmit"])
    return json.loads(out.getvalue())["hookSpecificOutput"]["additionalContext"] if out.getvalue() else ""


def rate(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / max(len(outcomes), 1):.0%})"


def measure(project: Path, store: Path, queries: list[dict]) -> list[str]:
    ranked, cued, silent = [], [], []
    for number, case in enumerate(queries):
        told = cues(project, case["query"], f"session-{number}")
        if case["note"]:
            ranked.append(f"{case['note']}.md" in top_three(store, case["query"]))
            cued.append(str(store / f"{case['note']}.md") in told)
        else:
            silent.append(not told)
    return [rate(ranked), rate(cued), rate(silent)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", choices=["tuning", "held_out"])
    queries, notes = read(parser.parse_args().queries), read("notes")
    print("| Notes | Right note in the top three | Hook cues the right note | Hook silent when unrelated |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        with mock.patch.dict(os.environ, {name: str(home / path) for name, path in FOLDERS.items()}, clear=True):
            for total in (len(notes), PADDED):
                project = home / f"project{total}"
                rates = measure(project, build(project, notes, total), queries)
                print(f"| {total:,} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
