"""`retain init`."""

from typing import Annotated

import typer

from retain import config
from retain.cli.ui import consent
from retain.cli.ui import options as o
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import plan_view
from retain.system import shell, units
from retain.workflows import init as workflow
from retain.workflows.steps import client_sweep
from retain.workflows.steps.agent_folder import AgentFolder, open_folder
from retain.workflows.steps.destination import Choice


def command(
    archive: o.Archive = None,
    older_than: o.OlderThan = None,
    compress: o.Compress = None,
    allow_same_volume: o.AllowSameVolume = False,
    allow_volatile: o.AllowVolatile = False,
    client_days: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Raise the client's own cleanupPeriodDays to N.")
    ] = None,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Choose the archive and the window."""
    folder = open_folder(claude_dir, policy)
    if client_days and not (archive or older_than or folder.config.archive):
        _raise_only(folder, client_days, yes=yes, as_json=as_json)
        return
    job = workflow.prepare(folder, Choice(archive, compress, allow_same_volume, allow_volatile), older_than)
    where, page = job.destination, Page()
    page.facts(
        [
            ("Archive", plan_view.describe(where)),
            ("Window", units.age(units.parse_age(job.older_than))),
            ("Saved in", str(config.path())),
        ]
    )
    change = client_sweep.proposed_raise(folder, client_days)
    if change and client_days:
        page.facts([("Client", _describe(change))])
    warnings = (
        ["A plain move on one volume frees 0 B. --compress does free space."]
        if where.same_volume and not where.compress
        else []
    )
    page.warnings(warnings)
    question = f"{'Create this archive and save' if where.is_new else 'Save'} these settings? No file moves yet."
    consent.require(page, question, yes=yes, as_json=as_json)
    recorded = workflow.carry_out(job)
    if change and not client_days and (yes or not _offer(change)):
        after = [f"The client deletes old transcripts itself. To stop it:\n  retain init --client-days {change.days}"]
        change = None
    else:
        if change:
            client_sweep.carry_out(change)
        client = folder.sweep(job.survey)
        overridden = change and client.days and client.days < change.days
        after = (
            [f"{client.source} sets a lower cleanupPeriodDays, which holds for all projects. Raise it there."]
            if overridden
            else []
        )
    if as_json:
        values = {**job.values, "older_than": job.older_than, "client_days": change and change.days}
        emit(config=config.path(), **values, warnings=warnings + recorded + after)
    else:
        tell(f"Saved. Next, see what would move:\n  {shell.command('retain', 'plan', *folder.flags)}", recorded + after)


def _raise_only(folder: AgentFolder, days: int, *, yes: bool, as_json: bool) -> None:
    """Before any archive is chosen."""
    if change := client_sweep.proposed_raise(folder, days):
        page = Page()
        page.facts([("Client", _describe(change))])
        consent.require(page, "Make this change? Every other key stays.", yes=yes, as_json=as_json)
        client_sweep.carry_out(change)
    if as_json:
        emit(archive=None, client_days=days, warnings=[])
    else:
        tell(f"cleanupPeriodDays is {days}. No archive is chosen yet; `retain init` suggests places.")


def _describe(change: client_sweep.LongerPeriod) -> str:
    was = "its default of 30" if change.was is None else f"{change.was:g}"
    return f"cleanupPeriodDays goes from {was} to {change.days} in {change.file}"


def _offer(change: client_sweep.LongerPeriod) -> bool:
    tell(
        "\nThe client deletes old transcripts and plans/ for good, even ones that you restore or pin. "
        f"To prevent that, {_describe(change)}. Every other key stays."
    )
    return consent.agrees("Make this change?")
