"""Asking where the archive goes."""

import os
from pathlib import Path

from retain.archive import destination
from retain.archive.destination import Choice, Offer
from retain.base import units
from retain.base.errors import RetainError, cause
from retain.cli.ui import consent
from retain.cli.ui.page import YELLOW, Page, tell
from retain.protect import archive_checks
from retain.protect import init as workflow
from retain.protect.init import Setup
from retain.sessions.agent_folder import AgentFolder

_ONE_DISK = (
    "That protects against the client's sweep, and against mistakes. It does not protect against a disk that fails, "
    "or a computer that is lost."
)


def choose(folder: AgentFolder) -> Setup | None:
    """Asks until an archive is made in a place that passes the checks. None at the end of input."""
    offers = destination.offers(folder)
    default = _safest(offers)
    _show(offers)
    while True:
        answer = consent.answer(f"Type a number, or the path of another folder [{offers.index(default) + 1}]:")
        if answer is None:
            return None
        try:
            choice = _meant(folder, answer, offers) if answer else default.choice
            if choice:
                setup = workflow.prepare(folder, choice, None)
                workflow.create_archive(setup)
                return setup
        except RetainError as error:
            tell(str(error))
        except OSError as error:
            tell(f"The archive cannot be made there: {cause(error)}. Choose a folder that you can write to.")


def _safest(offers: list[Offer]) -> Offer:
    """Another disk, or else a drive that may be one, or else this disk. Never one that is removable or not private."""
    *drives, one_disk = offers
    drives = [offer for offer in drives if not offer.needs_a_choice]
    usable = [offer for offer in drives if archive_checks.is_writable(offer) and offer.second_disk is not False]
    return next((offer for offer in usable if offer.second_disk), usable[0] if usable else one_disk)


def _show(offers: list[Offer]) -> None:
    page = Page()
    page.heading("Where should the archive go?")
    for number, offer in enumerate(offers, 1):
        is_one_disk_way = offer is offers[-1]
        kind = {True: "another disk", False: "this disk", None: "another volume"}[offer.second_disk]
        if is_one_disk_way:
            kind += ", compressed"
        page.say(f"{number}. {offer.archive} ({kind}, {units.size(offer.free)} free)", indent="  ", hanging="   ")
        remarks = [offer.caveat] if offer.caveat else []
        if is_one_disk_way and not offer.second_disk:
            remarks.insert(0, _ONE_DISK)
        if not archive_checks.is_writable(offer):
            remarks.append("You may not write there. Type a folder of your own on that drive.")
        for remark in remarks:
            page.say(remark, YELLOW, indent="     ")
    page.show()


def _meant(folder: AgentFolder, answer: str, offers: list[Offer]) -> Choice | None:
    by_number = {str(number): offer for number, offer in enumerate(offers, 1)}
    if answer in by_number:
        return by_number[answer].choice
    # A folder that is dragged into a terminal comes in quotes.
    path = Path(os.path.expanduser(answer.strip("'\"")))
    # So that a slip, such as "y" or "7", does not become a folder here.
    if not path.is_absolute() or "\0" in answer:
        tell(f"Give one of the numbers, or a whole path such as {offers[-1].archive}.")
        return None
    on_this_volume = Choice(path, compress=True, allow_same_volume=True)
    where = destination.choose(folder, on_this_volume, ["init", *folder.flags])
    if where and not where.same_volume:
        for risk in destination.risks_of(where.volume):
            tell(risk)
        return Choice(path)
    tell(f"{path} is on this disk. {_ONE_DISK}")
    return on_this_volume if consent.agrees("Use it, compressed?") else None
