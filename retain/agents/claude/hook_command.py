"""A hook's command, written so that every shell of the client runs it.

The client uses a POSIX shell. On Windows it uses Git Bash, or PowerShell where that is missing. PowerShell takes a
word that starts with a quote for a string, and not for a program. So the quotes go inside the path, where all three
read them alike: `C:/Users/"John Doe"/python.exe`. A hook with `args` needs no shell, but older clients lack that key.
"""

import re

# A name that no shell reads anything into, such as `python3.12`, `--data-dir` or `C:`.
_PLAIN = re.compile(r"[\w:.+=-]*")
# What one of the shells would expand or end at between double quotes. PowerShell counts curly quotes as quotes.
_NEEDS_SINGLE_QUOTES = re.compile(r'([$`"\\“”„]+)')


def line(words: tuple[str, ...], windows: bool) -> str:
    """The first word is an absolute path."""
    return " ".join(_word(word.replace("\\", "/") if windows else word) for word in words)


def _word(word: str) -> str:
    return "/".join(name if _PLAIN.fullmatch(name) else _quoted(name) for name in word.split("/"))


def _quoted(name: str) -> str:
    """The shells share no escape, so the kinds of quote take turns: `it's $5` gives `"it's "'$'"5"`."""
    parts = [part for part in _NEEDS_SINGLE_QUOTES.split(name) if part]
    return "".join(f"'{part}'" if _NEEDS_SINGLE_QUOTES.fullmatch(part) else f'"{part}"' for part in parts)
