"""Asking which sessions may move: those of the desktop app, and after how long."""

from datetime import timedelta

from msgspec.structs import replace

from retain.archive.destination import Destination
from retain.base import config, units
from retain.base.errors import UsageError
from retain.cli.ui import consent
from retain.cli.ui.page import Page, tell
from retain.housekeeping import windows
from retain.sessions import policy as policies
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import Survey

_SUGGESTED = "30d"  # as long as the clients keep a session themselves, so that their lists lose nothing
_WELL_BEFORE = timedelta(days=7)  # runs can be missed for so long, and still come before the sweep
_BEFORE_THE_SWEEP = 14  # days, or half of a short period

Answers = dict[str, str | bool]  # keys of the configuration


def ask(folder: AgentFolder, found: Survey, where: Destination) -> Answers:
    """Only what the configuration does not say yet."""
    answers: Answers = {}
    keeps_desktop = _ask_about_desktop(folder, found)
    if keeps_desktop is not None:
        answers["keep_desktop_sessions"] = keeps_desktop
        folder = folder._replace(policy=replace(folder.policy, keep_desktop_sessions=keeps_desktop))
    if not policies.has_a_chosen_window(folder.config, folder.policy) and (age := _ask_for_age(folder, found, where)):
        answers[policies.window_key(folder.config, folder.agent)] = age
    return answers


def _ask_about_desktop(folder: AgentFolder, found: Survey) -> bool | None:
    sessions = [session for session in found.sessions if session.from_desktop]
    if not sessions or folder.config.keep_desktop_sessions is not None or not folder.policy.keep_desktop_sessions:
        return None
    size = units.size(sum(session.size for session in sessions))
    page = Page.under("The desktop app")
    page.say(
        f"{units.count(len(sessions), 'session')} ({size}) began in the desktop app. It may lose a sidebar entry for "
        "good once the session has moved, even if you restore it."
    )
    page.show()
    return consent.opinion("Keep its sessions in place, each with a copy?", default=True)


def _ask_for_age(folder: AgentFolder, found: Survey, where: Destination) -> str | None:
    """None at the end of input."""
    compared = windows.compare(folder, found, folder.holds(), None)
    page = Page.under("The window")
    page.say("A session moves to the archive once you have not used it for this long. Today:")
    rows = [(f"{each.days} days", f"{each.sessions:,}", units.size_at_most(each.bytes)) for each in compared]
    page.table(rows, "lrr", ("Window", "Sessions", "Frees at most"))
    if where.same_volume:
        page.say("The archive is on this disk, and so takes back a part of that.")
    page.show()
    while (typed := consent.answer(f"Type a number of days [{_SUGGESTED.removesuffix('d')}]:")) is not None:
        age = f"{typed}d" if typed.isdecimal() else typed or _SUGGESTED
        try:
            if units.parse_age(age) >= timedelta(days=1):
                return age
            tell("Give at least one day.")
        except UsageError as error:
            tell(str(error))
    return None


def offer_to_come_before_the_sweep(folder: AgentFolder, found: Survey) -> None:
    """With no copies, a session that the client deletes before a run has moved it is gone."""
    sweep, window = folder.sweep(found), folder.policy.window
    if folder.config.copy_recent or not sweep or not sweep.days or sweep.days - _WELL_BEFORE.days >= window.days:
        return
    days = max(1, min(_BEFORE_THE_SWEEP, int(sweep.days // 2)))
    if days >= window.days:
        return
    page = Page.under("The window, and the client's sweep")
    page.say(
        f"Copies are off, and {folder.agent.title} deletes a session for good after {sweep.days:g} days. With a "
        f"window of {units.age(window)}, it can do so before a run has archived the session."
    )
    page.show()
    if consent.agrees(f"Use a window of {units.count(days, 'day')}?", default=True):
        config.update({policies.window_key(folder.config, folder.agent): f"{days}d"})
