"""Asking. Only a person at a terminal, or --yes, can agree."""

import io
import sys

from retain.cli.ui.page import Page
from retain.errors import RetainError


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


def agrees(question: str) -> bool:
    page = Page(sys.stderr)
    page.say(f"{question} [y/N]")
    print(page.text, end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def require(page: Page, question: str, *, yes: bool, as_json: bool) -> str:
    """Show the page and get consent, or raise. Returns how it was given."""
    page.gap()
    if not as_json:
        page.show()
    if yes:
        return "--yes"
    if not can_ask(as_json):
        why = "--json never asks" if as_json else "there is no terminal to ask in"
        raise RetainError(f"Nothing was changed: this needs your consent, and {why}. To agree, add --yes.")
    if not agrees(question):
        raise RetainError("Nothing was changed.")
    return "terminal"
