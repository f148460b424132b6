"""The difference between two versions of a file, line by line."""

from retain.base import line_diff
from retain.base.printable import printable
from retain.cli.ui.page import GREEN, RED, Page

_COLOURS = {"+": GREEN, "-": RED}


def lines(name: str, old: bytes, new: bytes) -> list[str]:
    label = printable(name)
    if b"\0" in old or b"\0" in new:
        return [f"{label} is not text, and differs"]
    before, after = (data.decode("utf-8-sig", errors="replace").splitlines() for data in (old, new))
    hunks = list(line_diff.hunks(before, after))
    return [f"--- {label}", f"+++ {label}", *hunks] if hunks else [f"{label}: only line ends differ"]


def show(page: Page, diff: list[str], *, cut: bool = False) -> None:
    for line in diff:
        (page.cut if cut else page.raw)(line, _COLOURS.get(line[:1], ""))
