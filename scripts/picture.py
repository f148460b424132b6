"""Draw the README's picture from real output on a sample, on Linux or macOS: .venv/bin/python scripts/picture.py"""

import io
import json
import os
import pty
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import environment
import sample
from demo import FOLDERS
from rich.console import Console
from rich.text import Text

sys.path.append(str(environment.ROOT / "tests"))
import fake_schedulers

WIDTH = 80


def draw(home: Path, console: Console) -> None:
    """The scheduler is a stand-in, so that no job is left on this machine."""
    fake_schedulers.write(home / "schedulers")
    variables = os.environ | {name: str(home / path) for name, path in FOLDERS.items()}
    variables |= {"PATH": f"{home / 'schedulers'}:{os.environ['PATH']}", "COLUMNS": str(WIDTH), "TERM": "xterm"}
    place = {"cwd": home, "env": variables}

    def retain(*words: str, given: str = "") -> None:
        subprocess.run(
            [sys.executable, "-m", "retain", *words], **place, input=given, text=True, check=True, capture_output=True
        )

    def show(*words: str, up_to: str | None = None) -> None:
        reader, terminal = pty.openpty()
        output = b""
        with subprocess.Popen(
            [sys.executable, "-m", "retain", *words], **place, stdout=terminal, stderr=subprocess.DEVNULL
        ):
            os.close(terminal)
            with suppress(OSError):  # the terminal has closed
                while chunk := os.read(reader, 4096):
                    output += chunk
        text = output.decode().replace("\r", "").replace(str(home), "~")
        console.print(Text(f"$ retain {' '.join(words)}", "bold green"))
        console.print(Text.from_ansi(text.partition(up_to)[0].rstrip() if up_to else text), end="\n\n")

    sample.build(home / ".claude", megabytes=300, sessions=60, notes=30)
    archive = ("--archive", "archive", "--compress", "--allow-same-volume", "--allow-volatile")
    retain("init", *archive, "--copy-recent", "--schedule", "--hooks", "--yes")
    retain("schedule", "run")
    retain("hook", "SessionStart", given=json.dumps({"session_id": "picture", "cwd": str(home)}))
    show("status", up_to="\n\n")
    show("search", "coupon", "ledger", "--limit", "2", up_to="These are the best")


if __name__ == "__main__":
    screen = Console(record=True, width=WIDTH, file=io.StringIO())
    with tempfile.TemporaryDirectory() as folder:
        draw(Path(folder).resolve(), screen)
    # Without its web font, so that the picture loads nothing.
    picture = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", screen.export_svg(title="retain"), flags=re.DOTALL)
    (environment.ROOT / "docs/output.svg").write_text(picture, encoding="utf-8", newline="\n")
