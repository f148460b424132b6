"""`retain archive verify`."""

from pathlib import Path
from typing import Annotated

import typer

from retain.agents import session_ids
from retain.archive import contents, lookup, stocktaking
from retain.archive.contents import Contents
from retain.archive.stocktaking import Loss
from retain.base import units
from retain.base.errors import FAILED, INTERRUPTED, PARTIAL, UsageError
from retain.cli.ui import consent, options, progress
from retain.cli.ui.page import RED, Page, emit, tell
from retain.housekeeping import mending
from retain.housekeeping import verify as workflow
from retain.housekeeping.verify import Verified
from retain.sessions.agent_folder import AgentFolder, open_folder


def command(
    name: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: every run and copy.")] = None,
    mend: Annotated[bool, typer.Option("--mend", help="Get back what is lost, from the source or replica.")] = False,
    accept_loss: Annotated[bool, typer.Option("--accept-loss", help="Expect what is lost no more.")] = False,
    archive: options.Archive = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Check that all is there, and each file against its hash."""
    if (mend and accept_loss) or (name and (mend or accept_loss)):
        raise UsageError("--mend and --accept-loss are for a whole archive. Give one of them, and no run.")
    folder = open_folder(None, must_exist=False)
    if accept_loss and (absent := workflow.only_in_an_absent(folder, archive)):
        _accept(absent, {}, yes=yes, as_json=as_json)
        emit(ok=True, accepted=len(absent), warnings=[]) if as_json else tell(f"{archive} is expected no more.")
        return
    found = contents.find(folder, archive, name)
    verified, said = _check(folder, found), []
    if mend and verified.losses:
        with progress.waiting("Mending"):
            mended = mending.mend(folder, lookup.reachable(folder), whole_parts=True)
        said = mended.remarks + mended.problems
    elif accept_loss:
        in_place = workflow.lost_in_place(folder)
        if verified.losses or in_place:
            _accept(verified.losses, in_place, yes=yes, as_json=as_json)
        said = ["The loss is accepted." if verified.losses or in_place else "There is no loss to accept."]
    if (mend or accept_loss) and verified.losses:
        found = contents.find(folder, archive)
        verified = _check(folder, found)
    _report(folder, found, verified, said, as_json=as_json)
    if not verified.is_sound:
        raise typer.Exit(FAILED)
    raise typer.Exit(PARTIAL if found.away else 0)


def _check(folder: AgentFolder, found: Contents) -> Verified:
    with progress.working("Verifying", sum(_sizes(found))) as (stop, advance):
        verified = workflow.check(folder, found, stop, advance)
    if stop.is_set():
        raise typer.Exit(INTERRUPTED)
    return verified


def _sizes(found: Contents) -> list[int]:
    in_runs = [entry.size for run in found.runs for entry in run.entries]
    return in_runs + [entry.size for copy in found.copies for entry in copy.record.files]


def _accept(losses: list[Loss], in_place: dict[Path, list[str]], *, yes: bool, as_json: bool) -> None:
    page = Page()
    if losses:
        page.say(stocktaking.summary(losses))
    for root, sessions in in_place.items():
        page.say(f"Lost from {root}, with no whole copy: {units.some(list(map(session_ids.short, sessions)))}.")
    consent.require(page, "Accept this loss? Nothing is deleted, and it is not named again.", yes=yes, as_json=as_json)
    workflow.accept(losses)
    workflow.accept_in_place(in_place)


def _report(folder: AgentFolder, found: Contents, verified: Verified, said: list[str], *, as_json: bool) -> None:
    sizes = _sizes(found)
    unfinished = [
        f"Run {run.id} is unfinished. The next apply or undo on its machine closes it."
        for run in found.runs
        if run.manifest.state == "running"
    ]
    warnings = verified.unreadable + unfinished + found.about_away
    why, fix = mending.advice(folder, verified.losses) if verified.losses else ("", None)
    if as_json:
        emit(
            ok=verified.is_sound,
            runs=len(found.runs),
            copies=len(found.copies),
            files=len(sizes),
            problems=[fault._asdict() for fault in verified.faults + verified.strays],
            lost=[{"part": loss.name, "gone": loss.is_gone, "sessions": loss.sessions} for loss in verified.losses],
            accepted=verified.accepted,
            fix=fix,
            warnings=said + warnings,
            away=[archive.root for archive in found.away],
        )
        return
    page = Page()
    for line in said:
        page.say(line)
    for fault in verified.faults + verified.strays:
        page.raw(f"{fault.kind}: {fault.path} ({fault.why})", RED if fault in verified.faults else "")
    checked = f"Checked {units.count(len(sizes), 'file')} ({units.size(sum(sizes))})"
    checked += f" in {units.count(len(found.runs), 'run')}"
    if found.copies:
        checked += f" and {units.count(len(found.copies), 'copy', 'copies')}"
    if not verified.is_sound:
        count = units.count(len(verified.faults) + len(verified.unreadable), "problem")
        page.say(f"{checked}: {count}." + (" The other files are whole, and can be restored." if sizes else ""))
    elif not sizes:
        page.say("The archive holds no session.")
    else:
        page.say(f"{checked}: all whole{', but for the loss that you have accepted' if verified.accepted else ''}.")
    if verified.strays:
        page.say("A stray file is not retain's, and is no damage.")
    page.warnings(warnings)
    if fix:
        page.say(f"{why}\n  {fix}")
    page.show()
