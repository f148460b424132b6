"""The offer to free space on a nearly full disk, before anything is copied."""

from retain.archive.copies import copying
from retain.archive.destination import Choice, Destination
from retain.base import room, units
from retain.base.errors import StoppedError
from retain.cli import apply as apply_command
from retain.cli.setup.steps import Outcome
from retain.cli.ui import consent
from retain.cli.ui.page import Page
from retain.cli.views import plan_view
from retain.housekeeping import apply as workflow
from retain.housekeeping.plan import Selection
from retain.sessions.agent_folder import AgentFolder

_STEP = "free-space"


def offer(folder: AgentFolder, where: Destination, window: str | None, outcome: Outcome) -> None:
    """`window` is one that the configuration may have had no room for."""
    free = room.free_at(folder.tree.projects)
    wanted = copying.spare_at(folder.tree.projects)
    if where.same_volume:
        wanted += copying.most_room_for(copying.lacking(folder, folder.survey(), where), where)
    if free >= wanted:
        return
    with outcome.attempt(_STEP):
        flags = where.allow_same_volume, where.allow_volatile, where.allow_write_back
        selection = Selection(older_than=window, own_windows=True, copy_recent=False)
        proposal = workflow.prepare(folder, selection, Choice(where.archive.root, where.compress, *flags))
        if not proposal.work.moves:
            return
        page = Page.under("This disk is nearly full")
        page.say(f"It has {units.size(free)} free. Moving the old sessions first makes room for the rest.")
        page.say(f"To move: {plan_view.amount(proposal.work.moves)}. {plan_view.frees(proposal)}")
        page.show()
        if consent.agrees(question := "Move them to the archive now?", default=True):
            applied = apply_command.carry_out(proposal, consent.TERMINAL, f"{page.text.strip()}\n{question}")
            apply_command.show_result(proposal, applied)
            if applied.state == "interrupted":
                raise StoppedError("To go on:\n  retain init")
