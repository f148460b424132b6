"""Draw the README's picture from real output on a sample: .venv/bin/python scripts/picture.py"""

import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import environment
import sample
from demo import FOLDERS
from rich.console import Console
from rich.text import Text


def draw(home: Path, console: Console) -> None:
    variables = os.environ | {name: str(home / path) for name, path in FOLDERS.items()}

    def retain(*words: str, shown: str = "") -> None:
        command = [sys.executable, "-m", "retain", *words]
        done = subprocess.run(command, cwd=home, env=variables, capture_output=True, encoding="utf-8")
        if done.stderr:
            sys.exit(done.stderr)
        if shown:
            console.print(Text(f"$ retain {shown}", "bold green"))
            text = Text(done.stdout.replace(str(home), "~"))
            text.highlight_regex(re.compile(r"^error:.*", re.MULTILINE), "red")
            console.print(text)

    sample.build(home / ".claude", megabytes=300, sessions=60, notes=30)
    retain("init", "--archive", "archive", "--compress", "--allow-same-volume", "--allow-volatile", "--yes")
    retain("plan", shown="plan")
    sample.Sample(home / ".claude", 1, sample.MIB, 1_700_000_000).store("/shop", 202, 0)
    retain("memory", "check", "--store", ".claude/projects/-shop/memory", shown="memory check")


if __name__ == "__main__":
    terminal = Console(record=True, width=84, file=io.StringIO())
    with tempfile.TemporaryDirectory() as folder:
        draw(Path(folder).resolve(), terminal)
    # Without its web font, so that the picture loads nothing.
    picture = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", terminal.export_svg(title="retain"), flags=re.DOTALL)
    (environment.ROOT / "docs/output.svg").write_text(picture, encoding="utf-8", newline="\n")
