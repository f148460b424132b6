"""The sessions that have disappeared other than by a run."""

from retain.agents import session_ids
from retain.archive import vanished as vanishing
from retain.archive.vanished import Vanished
from retain.base import units
from retain.cli.ui.page import RED, YELLOW, Page

_MOST_ROWS = 5


def as_json(vanished: list[Vanished]) -> list[dict[str, object]]:
    return [session._asdict() for session in vanished]


def show(page: Page, vanished: list[Vanished], flags: list[str], *, every: bool = False) -> None:
    """Those with no copy come first. `flags` name the agent's folder in a command."""
    if not vanished:
        return
    page.gap()
    page.say(vanishing.summary(vanished), YELLOW if all(session.copied for session in vanished) else RED)
    ranked = sorted(vanished, key=lambda session: (session.copied, session.whole))
    shown = ranked if every else ranked[:_MOST_ROWS]
    page.table(list(map(_row, shown)), "lll<>", ("Session", "Noticed", "Copy", "Project", "Title"))
    if len(shown) < len(ranked):
        page.say(f"{len(ranked) - len(shown):,} more (--all lists them)", indent="  ")
    if any(session.copied for session in vanished):
        page.say(f"To bring back what has a copy:\n  {vanishing.restore_command(flags)}")


def _row(session: Vanished) -> tuple[str, ...]:
    copy = "yes" if session.copied else "none"
    if session.copied and not session.whole:
        copy = "older"
    return (
        session_ids.short(session.session),
        units.day(session.noticed),
        copy,
        session.cwd or "",
        session.title or "",
    )
