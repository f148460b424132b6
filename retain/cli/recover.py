"""`retain recover`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from retain.agents import registry
from retain.archive import volumes
from retain.archive.destination import Choice
from retain.archive.runs import Archive
from retain.base import config, fs, shell, units
from retain.base.errors import PARTIAL, ArchiveAbsentError, RetainError, UsageError
from retain.base.names import looks_remote
from retain.base.printable import printable
from retain.cli.setup import guided, steps
from retain.cli.setup.steps import Outcome
from retain.cli.ui import consent, options, progress
from retain.cli.ui.page import Page, emit, tell
from retain.cli.views import protection_view, recovery_view
from retain.protect import init
from retain.protect.check import ARCHIVE, CLIENT_SWEEP, REPLICA, init_command
from retain.relocate import origins
from retain.relocate import recover as workflow
from retain.relocate.origins import Origin
from retain.replica import fetch, settings
from retain.replica.rclone import Remote
from retain.sessions import client_sweep, installed_agents
from retain.sessions.agent_folder import AgentFolder, open_folder


def command(
    source: Annotated[
        str,
        typer.Option("--from", metavar="ARCHIVE|REMOTE", help="The old archive, or its replica.", show_default=False),
    ],
    maps: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="A folder's path there, and here. May be repeated."),
    ] = None,
    machine: Annotated[str | None, typer.Option(metavar="NAME", help="Which one, if the archive has several.")] = None,
    archive: Annotated[
        Path | None, typer.Option(metavar="DIR", help="This machine's archive. Default: ARCHIVE, or ~/retain-archive.")
    ] = None,
    older_than: options.OlderThan = None,
    compress: options.Compress = None,
    allow_same_volume: options.AllowSameVolume = False,
    allow_volatile: options.AllowVolatile = False,
    allow_write_back: options.AllowWriteBack = False,
    client_days: options.ClientDays = None,
    copy_recent: options.KeepCopies = None,
    schedule: options.Schedule = False,
    hooks: options.Hooks = False,
    replica: options.Replica = None,
    allow_unencrypted: options.AllowUnencrypted = False,
    claude_dir: options.ClaudeDir = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Set up a new machine from an archive or a replica."""
    folder = open_folder(claude_dir, config.DEFAULT_POLICY, must_exist=False)._replace(
        chosen_policy=None, is_alone=False
    )
    mapped = workflow.parse_maps(maps or [])
    if older_than is not None:
        units.parse_age(older_than)  # which refuses a bad one
    is_remote = looks_remote(source) and not fs.exists(source)
    problems: list[str] = []
    if is_remote:
        old = Archive(fs.real(archive or folder.config.archive or Path.home() / "retain-archive"))
        problems += _fetch(folder, Remote(source), old, yes=yes, as_json=as_json)
    else:
        old = _archive_at(source)
    found = origins.all_in(old, problems.append)
    origin = _choose(origins.first_of_each_machine(found), machine, may_ask=consent.can_ask(as_json) and not yes)
    jobs = [
        workflow.prepare(installed_agents.folder_of(registry.AGENTS[each.agent], folder), old, each, mapped)
        for each in [origin, *origins.beside(origin, found)]
    ]
    job, folder = jobs[0], jobs[0].folder
    for other in jobs[1:]:
        job.remarks.extend(other.remarks)
        job.problems.extend(other.problems)
    job.problems.extend(dict.fromkeys(problems))
    if is_remote:
        job.remarks.extend(fetch.about_replaced(Remote(source)))
    own = fs.real(archive or folder.config.archive or old.root)
    if is_remote and not (replica or folder.config.replica):
        if allow_unencrypted or Remote(source).kind().is_encrypted:
            replica = source
        else:
            job.remarks.append(f"{source} is not encrypted, so it stays the replica only with --allow-unencrypted.")
    page = recovery_view.terms(jobs, own, replica)
    consent.require(page, "Bring these here? Nothing is overwritten.", yes=yes, as_json=as_json)
    done, faults = [], []
    for each in jobs:
        with progress.waiting("Bringing the notes back"):
            came_back, its_faults = workflow.carry_out(each)
        done += came_back
        faults += its_faults

    outcome = Outcome(quiet=as_json, warnings=list(faults))
    if not as_json:
        tell(recovery_view.summary(done))
    # The user has seen where the archive is, and has said yes to it.
    is_the_old_one = own == old.root
    on_this_disk = is_the_old_one and volumes.same(volumes.of(own), volumes.of(folder.root))
    if compress is None and is_the_old_one and not folder.config.archive:
        compress = on_this_disk or origin.compresses
    choice = Choice(own, compress, allow_same_volume or on_this_disk, allow_volatile, allow_write_back)
    wanted = steps.Wanted(copy_recent, schedule, hooks, replica, allow_unencrypted)
    _set_up(folder, choice, older_than, client_days, wanted, outcome, yes=yes, as_json=as_json)
    is_whole = not (job.problems or faults or outcome.failed)
    names_a_step = copy_recent is not None or schedule or hooks
    if as_json:
        outcome.warnings[:0] = job.remarks + job.problems
        failed = outcome.failed_as_json
        protection = protection_view.as_json(steps.verdict(folder))
        keys = recovery_view.as_json(job, done) | {"agents": [each.origin.agent for each in jobs]}
        emit(**keys, changed=outcome.changed, failed=failed, protection=protection, warnings=outcome.warnings)
    elif consent.can_ask(as_json) and not (yes or names_a_step or outcome.failed):
        tell("\nNow the rest of the set-up.", outcome.warnings)
        if guided.run(folder.reopened()) != 0:
            is_whole = False
    else:
        steps.show_ending(steps.verdict(folder), outcome)
        if not names_a_step:
            tell(f"To be asked about all else that protects you:\n  {init_command(folder)}")
    if not as_json and (way := recovery_view.way_to_resume(jobs)):
        tell(f"\n{way}")
    raise typer.Exit(0 if is_whole else PARTIAL)


def _archive_at(source: str) -> Archive:
    archive = Archive(fs.real(source))
    if not archive.exists:
        advice = "Connect its drive, and name the folder that has retain-archive.json in it."
        if inside := sorted(archive.root.glob("*/retain-archive.json")):
            advice = f"There is one inside it:\n  {shell.command('retain', 'recover', '--from', inside[0].parent)}"
        raise ArchiveAbsentError(f"There is no archive at {printable(archive.root)}. {advice}")
    return archive.require()


def _fetch(folder: AgentFolder, remote: Remote, archive: Archive, *, yes: bool, as_json: bool) -> list[str]:
    if archive.root.is_relative_to(folder.root):
        raise RetainError(f"The archive {archive.root} is inside {folder.root}. Choose a folder outside it.")
    if folder.config.archive and archive.root == fs.real(folder.config.archive):
        archive.require()
    remote.kind()  # which names the remotes, if this is none of them
    fetch.require_a_replica(remote)
    page = Page()
    page.facts([("Replica", remote.spec), ("Fetch to", str(archive.root))])
    consent.require(page, "Fetch it? You then see what it has, and are asked again.", yes=yes, as_json=as_json)
    with progress.waiting("Fetching, and checking every file"):
        return fetch.fetch(remote, archive)


def _choose(found: list[Origin], wanted: str | None, *, may_ask: bool) -> Origin:
    if not found:
        raise RetainError("That archive has no session and no note. Nothing was changed.")
    labels = recovery_view.labels(found)
    fitting = [
        origin
        for origin, label in zip(found, labels, strict=True)
        if wanted in (None, label, origin.machine, origin.host, origin.host.rpartition("@")[2], origin.claude_dir)
    ]
    if len(fitting) == 1:
        return fitting[0]
    page = Page(sys.stderr)
    page.say("The archive has these machines:")
    recovery_view.machines(page, found)
    page.show()
    typed = consent.answer(f"Which one? [1-{len(found)}]") if may_ask else None
    if typed and typed.isdecimal() and 1 <= int(typed) <= len(found):
        return found[int(typed) - 1]
    raise UsageError("Nothing was changed. Name one of them with --machine.")


def _set_up(
    folder: AgentFolder,
    choice: Choice,
    older_than: str | None,
    client_days: int | None,
    wanted: steps.Wanted,
    outcome: Outcome,
    *,
    yes: bool,
    as_json: bool,
) -> None:
    """As `init` does it. The notes are back already, whatever fails here."""
    with outcome.attempt(ARCHIVE):
        setup = init.prepare(folder, choice, older_than, wanted.copy_recent)
        outcome.warnings += init.carry_out(setup)
        outcome.changed.append(ARCHIVE)
    if ARCHIVE in outcome.failed:
        return
    if client_days:
        with outcome.attempt(CLIENT_SWEEP):
            change = client_sweep.requested_raise(folder, client_days)
            if not change.is_in_place:
                client_sweep.carry_out(change)
                outcome.did(CLIENT_SWEEP, f"{steps.describe_raise(change)}.")
    if wanted.replica:
        with outcome.attempt(REPLICA):
            chosen = init.choose_replica(setup, wanted.replica, wanted.allow_unencrypted)
            config.update(chosen.values)
            settings.begin(chosen.remote, setup.destination.archive, folder.reopened().forgotten())
            if chosen.kind.is_encrypted:
                outcome.warnings.append(settings.KEEP_THE_PASSWORD)
    if REPLICA in outcome.failed:
        wanted = wanted._replace(replica=None)
    steps.named(folder.reopened(), setup.destination, wanted, outcome, yes=yes, as_json=as_json)
