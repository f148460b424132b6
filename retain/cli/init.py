"""`retain init`."""

from typing import Annotated

import typer

from retain import config
from retain.cli.ui import consent, options
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import plan_view
from retain.system import shell, units
from retain.workflows import init as workflow
from retain.workflows.steps import client_sweep
from retain.workflows.steps.agent_folder import AgentFolder, open_folder
from retain.workflows.steps.client_sweep import LongerPeriod
from retain.workflows.steps.destination import Choice


def command(
    archive: options.Archive = None,
    older_than: options.OlderThan = None,
    compress: options.Compress = None,
    allow_same_volume: options.AllowSameVolume = False,
    allow_volatile: options.AllowVolatile = False,
    allow_write_back: options.AllowWriteBack = False,
    client_days: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Raise the client's own cleanupPeriodDays to N.")
    ] = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Choose the archive and the window."""
    folder = open_folder(claude_dir, policy)
    if client_days and not (archive or older_than or folder.config.archive):
        _raise_only(folder, client_days, yes=yes, as_json=as_json)
        return
    setup = workflow.prepare(
        folder, Choice(archive, compress, allow_same_volume, allow_volatile, allow_write_back), older_than
    )
    change = client_sweep.requested_raise(folder, client_days) if client_days else None
    if change and change.is_in_place:
        change = None
    verb = "Create this archive and save" if setup.destination.is_new else "Save"
    consent.require(_terms(setup, change), f"{verb} these settings? No file moves yet.", yes=yes, as_json=as_json)
    notices = workflow.carry_out(setup)
    offer = None if client_days else client_sweep.offered_raise(folder, setup.survey)
    # The offer is a question of its own, which --yes does not answer.
    if offer and not yes and _accepts(offer):
        change = offer
    elif offer:
        notices.append(
            f"The client deletes old transcripts itself. To stop it:\n  retain init --client-days {offer.days}"
        )
    if change:
        client_sweep.carry_out(change)
        notices += client_sweep.overrides(folder, setup.survey, change)
    if as_json:
        values = {**setup.values, "older_than": setup.older_than, "client_days": change.days if change else None}
        emit(config=config.path(), **values, warnings=setup.warnings + notices)
    else:
        tell(f"Saved. Next, see what would move:\n  {shell.command('retain', 'plan', *folder.flags)}", notices)


def _terms(setup: workflow.Setup, change: LongerPeriod | None) -> Page:
    page = Page()
    page.facts(
        [
            ("Archive", plan_view.describe(setup.destination)),
            ("Window", units.age(units.parse_age(setup.older_than))),
            ("Saved in", str(config.path())),
        ]
    )
    if change:
        page.facts([("Client", _describe(change))])
    page.warnings(setup.warnings)
    return page


def _raise_only(folder: AgentFolder, days: int, *, yes: bool, as_json: bool) -> None:
    """Raise the client's period before any archive is chosen."""
    change = client_sweep.requested_raise(folder, days)
    if not change.is_in_place:
        page = Page()
        page.facts([("Client", _describe(change))])
        consent.require(page, "Make this change? Every other key stays.", yes=yes, as_json=as_json)
        client_sweep.carry_out(change)
    warnings = client_sweep.overrides(folder, folder.survey(), change)
    if as_json:
        emit(archive=None, client_days=days, warnings=warnings)
    else:
        tell(f"{change.setting.name} is {days}. No archive is chosen yet; `retain init` suggests places.", warnings)


def _describe(change: LongerPeriod) -> str:
    setting = change.setting
    was = f"its default of {setting.default_days}" if setting.days is None else f"{setting.days:g}"
    return f"{setting.name} goes from {was} to {change.days} in {setting.file}"


def _accepts(offer: LongerPeriod) -> bool:
    tell(
        f"\nThe client deletes old transcripts and {offer.setting.knowledge_folder} for good, even ones that you "
        f"restore or pin. To prevent that, {_describe(offer)}. Every other key stays."
    )
    return consent.agrees("Make this change?")
