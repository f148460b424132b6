"""How many notes `memory rescue` brings back: .venv/bin/python scripts/rescue_eval.py PROJECTS...

Each PROJECTS is a folder like a Claude folder's `projects`, with transcripts and stores. It is copied into a temporary
home, where its stores are removed and rescued. The folder itself is not changed.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from demo import FOLDERS
from search_eval import answer

from retain.base.markdown import front_matter


def likeness(original: bytes, rescued: Path) -> str:
    if not rescued.exists():
        return "not found"
    if original == rescued.read_bytes():
        return "byte for byte"
    bodies = {" ".join(front_matter.body(data.decode()).split()) for data in (original, rescued.read_bytes())}
    return "the same body" if len(bodies) == 1 else "another version"


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as home:
            os.environ.update({name: str(Path(home, path)) for name, path in FOLDERS.items()})
            projects, counts = shutil.copytree(folder, Path(home, ".claude/projects")), Counter[str]()
            for store in list(projects.glob("*/memory")):
                originals = {file: file.read_bytes() for file in store.rglob("*.md")}
                shutil.rmtree(store)
                answer("memory", "rescue", "--store", str(store), "--yes")
                counts.update(likeness(data, file) for file, data in originals.items())
                counts["no longer in the store"] += len(set(store.rglob("*.md")) - originals.keys())
            print(folder, dict(counts))


if __name__ == "__main__":
    main()
