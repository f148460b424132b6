"""How often four shuffled words of a message find its session: .venv/bin/python scripts/search_eval.py PROJECTS...

Each PROJECTS is a folder like a Claude folder's `projects`. They are copied into a temporary home, and are not changed.
"""

import argparse
import io
import json
import os
import random
import re
import shutil
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from demo import FOLDERS

from retain.cli.app import run

_WORD = re.compile(r"[^\W\d_]{4,}")


def answer(*words: str) -> Any:
    with redirect_stdout(io.StringIO()) as out:
        run([*words, "--json"])
    return json.loads(out.getvalue())


def questions(each: int, dice: random.Random) -> dict[str, list[tuple[str, str]]]:
    """For each kind of message, some sessions with four of the words of one such message."""
    by_kind = defaultdict(list)
    for result in answer("search", "--limit", "100000")["results"]:
        for message in answer("show", result["session"])["messages"]:
            words = sorted(set(_WORD.findall(message["text"].lower())))
            if len(words) >= 4:
                by_kind[message["kind"]].append((result["session"], " ".join(dice.sample(words, 4))))
    return {kind: dice.sample(found, min(each, len(found))) for kind, found in by_kind.items()}


def with_a_stray_word(asked: dict[str, list[tuple[str, str]]], dice: random.Random) -> dict[str, list[tuple[str, str]]]:
    """As when the user's memory is partly wrong."""
    strays = [word for pairs in asked.values() for _, words in pairs for word in words.split()]
    return {kind: [(id, f"{words} {dice.choice(strays)}") for id, words in pairs] for kind, pairs in asked.items()}


def report(place: str, asked: dict[str, list[tuple[str, str]]]) -> None:
    for kind, pairs in asked.items():
        found = [
            (session, [each["session"] for each in answer("search", words)["results"]]) for session, words in pairs
        ]
        first = sum(results[:1] == [session] for session, results in found)
        top_ten = sum(session in results for session, results in found)
        print(f"| {place} | {kind} | {len(pairs)} | {first / len(pairs):.0%} | {top_ten / len(pairs):.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="PROJECTS")
    parser.add_argument("--each", type=int, default=300, help="queries for each kind of message")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update({name: str(Path(home, path)) for name, path in FOLDERS.items()})
        for folder in options.folders:
            shutil.copytree(folder, Path(home, ".claude/projects"), dirs_exist_ok=True)
        asked = questions(options.each, random.Random(options.seed))
        print("| Where | Kind | Queries | First | In the top ten |\n|---|---|--:|--:|--:|")
        report("live", asked)
        report("live, and a word of another message", with_a_stray_word(asked, random.Random(options.seed)))
        archive = ["--archive", str(Path(home, "archive")), "--compress", "--allow-same-volume", "--allow-volatile"]
        answer("apply", *archive, "--older-than", "0h", "--yes")
        shutil.rmtree(Path(os.environ["RETAIN_DATA_DIR"], "search"))
        report("archived", asked)


if __name__ == "__main__":
    main()
