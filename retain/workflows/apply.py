"""`retain apply`, from the plan to the closed manifest."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from retain.archive import mover, names, settle
from retain.archive.manifest import Manifest, Tally
from retain.classify import survey
from retain.classify.scan import Other
from retain.errors import FAILED, INTERRUPTED, PARTIAL, ArchiveAbsentError, RetainError, UsageError, cause
from retain.retention.plan import Approval
from retain.system import formats, fs, machine, units
from retain.workflows.plan import Proposal, Selection, propose, revisit
from retain.workflows.steps import destination, saved_plans
from retain.workflows.steps.agent_folder import AgentFolder, open_folder
from retain.workflows.steps.destination import Choice, Destination
from retain.workflows.steps.locking import exclusive


class Applied(NamedTuple):
    manifest: Manifest
    path: str
    warnings: list[str]
    exit_code: int


def prepare(folder: AgentFolder, selection: Selection, choice: Choice) -> Proposal:
    where = _required(folder, destination.choose(folder, choice, ["apply", *folder.flags, *selection.flags]))
    return settled(folder, where, lambda: propose(folder, selection, where))


def prepare_saved(path: Path, claude_dir: Path | None, policy: str | None, choice: Choice) -> Proposal:
    plan = saved_plans.load(path)
    folder = open_folder(claude_dir, policy or plan.policy)
    if str(folder.root) != plan.claude_dir:
        raise RetainError(f"{path} is a plan for {plan.claude_dir}, not {folder.root}. Name that with --claude-dir.")
    if plan.archive:
        other_archive = choice.archive is not None and str(fs.real(choice.archive)) != plan.archive
        other_compression = choice.compress is not None and choice.compress != plan.compress
        if other_archive or other_compression:
            raise UsageError(f"{path} names its own archive and compression. For others, make a new plan.")
        choice = Choice(
            Path(plan.archive),
            plan.compress,
            plan.allow_same_volume or choice.allow_same_volume,
            plan.allow_volatile or choice.allow_volatile,
            plan.allow_write_back is True or choice.allow_write_back,
        )
    where = _required(folder, destination.choose(folder, choice, ["apply", str(path), *folder.flags]))
    return settled(folder, where, lambda: revisit(folder, plan, where))


def _required(folder: AgentFolder, where: Destination | None) -> Destination:
    if not where:
        raise RetainError("\n".join(["No archive is chosen. Nothing was moved.", *destination.suggestions(folder)]))
    return where


def settled(folder: AgentFolder, where: Destination, make_proposal: Callable[[], Proposal]) -> Proposal:
    """Set right what a killed command left behind, and only then make the proposal."""
    with exclusive(where.archive):
        said = settle.settle_all(where.archive, folder.tree) if where.archive.exists else []
        folder.shorten_impossible_holds()
        proposal = make_proposal()
        for path in proposal.survey.temporary:
            fs.discard(folder.tree.at(path))
    return proposal._replace(warnings=said + proposal.warnings)


def apply_proposal(
    proposal: Proposal, approval: Approval, stop: threading.Event, advance: Callable[[int], object]
) -> Applied:
    folder, where = proposal.folder, _required(proposal.folder, proposal.destination)
    if where.is_new:
        with exclusive(None):
            where.archive.create()
    with exclusive(where.archive.require()):
        if approval.how == "terminal":  # the question may have waited for hours
            proposal = revisit(open_folder(folder.root, folder.chosen_policy), proposal.plan, where)
        warnings = folder.snapshot("before apply")
        folder.remember(proposal.survey, where.archive.root)
        started = units.now()
        opening = Manifest(
            version=formats.VERSION,
            run=names.run_id(started),
            state="running",
            started=started,
            machine=machine.machine_id(),
            claude_dir=str(folder.root),
            approval=approval,
            cutoff=proposal.plan.terms.cutoff,
            compress=where.compress,
            same_volume=where.same_volume,
            knowledge_before=_tally(proposal.survey.knowledge),
            policy_digest=formats.digest(folder.policy),
            policy=folder.policy,
        )
        controls = mover.Controls(folder.holds, stop, advance)
        try:
            run, closing = mover.move(where.archive, opening, folder.tree, proposal.work, controls)
        except OSError as error:
            where.archive.require()
            raise RetainError(
                f"Cannot write to the archive {where.archive.root}: {cause(error)}. Nothing was moved.\n"
                "Check the drive and its free space, and apply again."
            ) from None
        after = _tally(survey.knowledge_now(folder.tree, proposal.survey.classifier))
        closing = replace(closing, knowledge_after=after)
        left_open = False
        try:
            run.save(closing)
        except OSError as error:
            if not where.archive.exists:
                raise ArchiveAbsentError(
                    f"Archive {where.archive.root} went away during the run. It holds the "
                    f"{units.count(len(closing.moved), 'file')} that had moved; all others are in place.\n"
                    "Connect the drive, and apply again."
                ) from None
            left_open = True
            warnings.append(
                f"Cannot close the manifest: {cause(error)}. The next apply or undo will, from the journal."
            )
        return Applied(closing, run.manifest_path, warnings, _exit_code(closing, left_open))


def _exit_code(closing: Manifest, left_open: bool) -> int:
    if closing.state == "interrupted":
        return INTERRUPTED
    if not closing.files and any(skip.error for skip in closing.skipped):
        return FAILED
    return PARTIAL if closing.skipped or left_open else 0


def _tally(knowledge: list[Other]) -> Tally:
    return Tally(len(knowledge), survey.fingerprint(knowledge))
