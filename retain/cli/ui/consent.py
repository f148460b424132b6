"""Asking. Only a person at a terminal, or --yes, can agree."""

import io
import sys

from retain.base.errors import RetainError
from retain.cli.ui.page import Page

BY_FLAG, TERMINAL = "--yes", "terminal"  # how consent was given, as an approval records it


def can_ask(as_json: bool) -> bool:
    if as_json or sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform == "win32":  # NUL passes for a terminal there
        import ctypes
        import msvcrt

        try:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        except io.UnsupportedOperation:  # a terminal that is no file, as in IDLE
            return True
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def answer(prompt: str) -> str | None:
    """What is typed, or None at the end of input."""
    page = Page(sys.stderr)
    page.say(prompt)
    print(page.text, end=" ", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    if not line:
        print(file=sys.stderr)  # no Enter has ended the line
        return None
    return line.strip()


def agrees(question: str, *, default: bool = False) -> bool:
    """Enter alone gives the default. The end of input is always a no."""
    return bool(answer_or_none(question, default=default))


def answer_or_none(question: str, *, default: bool) -> bool | None:
    """None at the end of input, for a question whose no is remembered."""
    while True:
        typed = answer(f"{question} {'[Y/n]' if default else '[y/N]'}")
        if typed is None:
            return None
        if not typed:
            return default
        if typed.lower() in ("y", "yes"):
            return True
        # Where yes is the safe answer, a slip of the finger must not cost the protection: ask again.
        if not default or typed.lower() in ("n", "no"):
            return False


def require(page: Page, question: str, *, yes: bool, as_json: bool, default: bool = False) -> str:
    """Show the page and get consent, or raise. Returns how it was given."""
    page.gap()
    if not as_json:
        page.show()
    if yes:
        return BY_FLAG
    if not can_ask(as_json):
        why = "--json never asks" if as_json else "there is no terminal to ask in"
        raise RetainError(f"Nothing was changed: this needs your consent, and {why}. To agree, add --yes.")
    if not agrees(question, default=default):
        raise RetainError("Nothing was changed.")
    return TERMINAL
