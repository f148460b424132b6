"""What may be split, and where successors can lie without being loaded."""

import os
from pathlib import Path

from retain.base import fs
from retain.base.errors import RetainError, cause
from retain.memory.notes.store import INDEX, LARGEST_FILE

_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt")


def read_original(file: Path) -> str:
    if INDEX.lower() in (file.name.lower(), fs.real(file).name.lower()):
        raise RetainError(
            f"{file} is an index, and a session would not see what moved out of it. "
            "To make it smaller, use `retain memory index --fit`."
        )
    if os.path.isdir(file):
        raise RetainError(f"{file} is a folder. Name one Markdown file in it, such as its SKILL.md.")
    try:
        text = fs.read_bytes(fs.extended(file), LARGEST_FILE).decode()
    except UnicodeDecodeError:
        raise RetainError(f"{file} is not UTF-8 text. Save it as UTF-8, and try again.") from None
    except OSError as error:
        step = f"Name a regular Markdown file of at most {LARGEST_FILE // fs.MIB} MiB that you can read."
        raise RetainError(f"Cannot read {file}: {cause(error)}. {step}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise RetainError(f"{file} has a NUL on line {line}, as UTF-16 has. Save it as UTF-8, or remove the NUL.")
    if file.suffix.lower() not in _SUFFIXES:
        raise RetainError(f"{file} is not named as Markdown, so a `#` may be a comment. If it is, end its name in .md.")
    return text
