"""`retain plan`: from a request, or a saved plan, to what would move."""

from contextlib import suppress
from datetime import MINYEAR, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from retain.archive import destination
from retain.archive.copies import copying as copy_steps
from retain.archive.destination import Destination
from retain.archive.run_size import RunSize
from retain.base import formats, fs, room, shell, units
from retain.base.errors import RetainError, UsageError
from retain.housekeeping import folder_warnings, space
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.plan_cache import PlanCache
from retain.sessions.policy import LOG, TRANSCRIPT
from retain.sessions.retention import copying, terms
from retain.sessions.retention import decisions as deciding
from retain.sessions.retention import plan as plans
from retain.sessions.retention.copying import ToCopy
from retain.sessions.retention.decisions import WHY, Decision, Reason, ReasonsToStay, moving
from retain.sessions.retention.plan import Plan, Work
from retain.sessions.retention.terms import Terms
from retain.sessions.scan import NO_RULE, Byproduct
from retain.sessions.session import Session
from retain.sessions.tree import Tree

# With these, a session may be resumed however old it is.
_IN_USE = (Reason.RECENT, Reason.LIVE, Reason.UNSURE, Reason.HELD, Reason.PINNED, Reason.JOB, Reason.NEWEST)


class Selection(NamedTuple):
    """As given on the command line."""

    older_than: str | None = None
    before: str | None = None
    max_size: str | None = None
    projects: tuple[str, ...] = ()
    keep_last: int | None = None  # None leaves it to the configuration
    as_of: str | None = None
    own_windows: bool = False
    copy_recent: bool | None = None  # None leaves it to the configuration

    @property
    def flags(self) -> list[str]:
        values = {
            "--older-than": self.older_than,
            "--before": self.before,
            "--max-size": self.max_size,
            "--keep-last": self.keep_last,
            "--as-of": self.as_of,
        }
        words = [word for flag, value in values.items() if value is not None for word in (flag, str(value))]
        if self.own_windows:
            words.append("--own-windows")
        if self.copy_recent is not None:
            words.append("--copy-recent" if self.copy_recent else "--no-copy-recent")
        return words + [f"--project={name}" for name in self.projects]


class CopyRule(NamedTuple):
    recent: bool  # all that stays is copied, and not only what is pinned or kept
    unapproved: frozenset[str] = frozenset()  # the paths that a standing approval does not cover


class Proposal(NamedTuple):
    folder: AgentFolder
    survey: FolderContents
    decisions: list[Decision]
    destination: Destination | None
    plan: Plan
    work: Work
    freed: int
    run_size: RunSize | None  # None if no archive is chosen
    shortage: str | None  # why the archive cannot take it
    warnings: list[str]
    wants_more_than_approved: bool = False  # today's policy selects files that the standing approval does not

    @property
    def kept_by_the_index(self) -> int:
        return space.kept_by_the_index(self.folder.root, self.work.moves)

    @property
    def is_empty(self) -> bool:
        return not (self.work.moves or self.work.copies)

    @property
    def next_eligible(self) -> datetime | None:
        return min((decision.eligible_at for decision in self.decisions if decision.eligible_at), default=None)

    @property
    def kept(self) -> dict[Reason, list[Session]]:
        kept: dict[Reason, list[Session]] = {reason: [] for reason in Reason}
        for decision in self.decisions:
            kept[decision.reason].append(decision.session)
        return {reason: sessions for reason, sessions in kept.items() if sessions and reason is not Reason.MOVE}

    @property
    def why_empty(self) -> str:
        if not self.decisions:
            which = "that could be read" if self.survey.unreadable else "in this folder"
            said = f"No file {which} is a transcript or a log."
            if self.may_have_an_unknown_layout:
                said += " If sessions are kept here, their layout is unknown to this version of retain."
            return said
        reasons = ", ".join(f"{len(sessions):,} {WHY[reason]}" for reason, sessions in self.kept.items())
        outlook = "None is waiting only for time."
        if self.next_eligible:
            outlook = f"The next becomes eligible on {units.when(self.next_eligible)}."
        if Reason.HELD in self.kept:
            unpin = shell.command("retain", "unpin", "--restored", *self.folder.flags)
            outlook += f" `{unpin}` lets what was restored move again."
        return f"All sessions stay, and so do the files that belong to none: {reasons}. {outlook}"

    @property
    def may_have_an_unknown_layout(self) -> bool:
        """A folder whose sessions were all archived has unknown files too, but none that looks like a transcript."""
        unnamed = [file.path for file in self.survey.unknown if file.rule == NO_RULE]
        has_had_sessions = bool(self.survey.projects)
        return any(not has_had_sessions or ("/" in path and path.endswith(".jsonl")) for path in unnamed)

    def apply_command(self, saved: Path | None, *, in_full: bool = True) -> str:
        """The apply that is bound to this plan's file, or to its cutoff.

        Unless `in_full`, it leaves out the archive's options where the configuration says the same.
        """
        if saved:
            return shell.command("retain", "apply", fs.absolute(saved), *self.folder.flags)
        chosen = self.plan.terms
        copy_recent = bool(self.plan.copy_recent)
        selection = Selection(
            copy_recent=None if copy_recent == self.folder.config.copy_recent else copy_recent,
            before=units.iso(chosen.cutoff),
            projects=chosen.projects,
            keep_last=None if chosen.keep_last == self.folder.policy.newest_to_keep else chosen.keep_last,
            as_of=units.iso(chosen.as_of) if chosen.as_of else None,
            own_windows=chosen.as_of is not None and not chosen.bound,
        )
        is_needed = self.destination and (in_full or not self.destination.is_as_in(self.folder.config))
        flags = self.destination.flags if self.destination and is_needed else []
        flags = [flag for flag in flags if flag != "--no-compress" or self.folder.config.compress]
        return shell.command("retain", "apply", *self.folder.flags, *selection.flags, *flags)


def propose(folder: AgentFolder, selection: Selection, where: Destination | None) -> Proposal:
    """A plan to show or to save. It does not open the transcripts that an earlier one has read."""
    cache = PlanCache(folder.tree, folder.policy)
    proposal = _propose(folder, selection, where, cache)
    cache.save()
    return proposal


def propose_afresh(folder: AgentFolder, selection: Selection, where: Destination) -> Proposal:
    """A plan to carry out, and so from the files alone."""
    return _propose(folder, selection, where, None)


def _propose(folder: AgentFolder, selection: Selection, where: Destination | None, cache: PlanCache | None) -> Proposal:
    chosen = _terms(folder, selection)
    found, holds = folder.survey(cache), folder.holds()
    for name in selection.projects:
        if not folder_warnings.has_project(found, name):
            raise RetainError(f"No session belongs to the project '{name}'. `retain status` lists the projects.")
    budget = units.parse_size(selection.max_size) if selection.max_size else None
    if budget is not None:
        at_once = deciding.decide(found.sessions, folder.policy, chosen, holds)
        at_once = [decision for decision in at_once if decision.reason is not Reason.OTHER_PROJECT]
        chosen = replace(chosen, cutoff=deciding.cutoff_for_budget(at_once, budget, holds.now))
    decisions = deciding.decide(found.sessions, folder.policy, chosen, holds)
    copy_recent = folder.config.copy_recent if selection.copy_recent is None else selection.copy_recent
    proposal = from_decisions(folder, found, holds, chosen, decisions, where, CopyRule(copy_recent), cache)
    if budget is not None:
        decisions = proposal.decisions
        staying = [decision for decision in decisions if decision.reason not in (Reason.MOVE, Reason.OTHER_PROJECT)]
        left = sum(decision.session.size for decision in staying)
        if left > budget:
            proposal.warnings.append(f"The budget cannot be met: {units.size(left)} stays whatever the cutoff.")
        elif not proposal.work.moves:
            proposal = proposal._replace(decisions=[decision._replace(eligible_at=None) for decision in decisions])
            proposal.warnings.append(f"The budget is met already: there is {units.size(left)} of transcripts and logs.")
    return proposal


def from_decisions(
    folder: AgentFolder,
    found: FolderContents,
    holds: ReasonsToStay,
    chosen: Terms,
    decisions: list[Decision],
    where: Destination | None,
    copy_rule: CopyRule,
    cache: PlanCache | None = None,
) -> Proposal:
    decisions = keep_for_forks(folder.tree, decisions, chosen.cutoff, cache)
    work = Work(deciding.moving(decisions), _to_copy(folder, found, decisions, where, copy_rule), [])
    plan = Plan(
        version=formats.VERSION,
        claude_dir=str(folder.root),
        policy=folder.chosen_policy,
        archive=str(where.archive.root) if where else None,
        compress=where.compress if where else folder.config.compress,
        allow_same_volume=bool(where and where.same_volume),
        allow_volatile=bool(where and where.volume.volatile),
        allow_write_back=True if where and where.volume.write_back else UNSET,
        terms=chosen,
        files=plans.planned_files(work.moves),
        copies=plans.planned_files(work.copies),
        copy_recent=copy_rule.recent or msgspec.UNSET,
    )
    return _proposal(folder, found, holds, decisions, where, plan.sealed(), work)


def revisit(folder: AgentFolder, plan: Plan, where: Destination | None) -> Proposal:
    """An earlier plan, less all that would no longer be selected."""
    found, holds = folder.survey(), folder.holds()
    decisions = deciding.decide(found.sessions, folder.policy, plan.terms, holds)
    decisions = keep_for_forks(folder.tree, decisions, plan.terms.cutoff)
    approved = {session.key for session in plans.narrow(plan, decisions, []).moves}

    def as_approved(decision: Decision) -> Decision:
        if decision.reason is Reason.MOVE and decision.session.key not in approved:
            return decision._replace(reason=Reason.NOT_APPROVED)
        return decision

    narrowed = deciding.keep_needed(list(map(as_approved, decisions)))
    # What the plan has, and a session outside it needs, is skipped with that reason.
    decisions = [now if now.reason is Reason.NEEDED else was for was, now in zip(decisions, narrowed, strict=True)]
    work = plans.narrow(plan, decisions, _to_copy(folder, found, narrowed, where, CopyRule(bool(plan.copy_recent))))
    return _proposal(folder, found, holds, narrowed, where, plan, work)


def _to_copy(
    folder: AgentFolder, found: FolderContents, decisions: list[Decision], where: Destination | None, rule: CopyRule
) -> list[ToCopy]:
    swept = copy_steps.swept_files(found) if rule.recent else []
    wanted = copying.wanted(decisions, swept, copy_recent=rule.recent)
    if rule.unapproved:
        wanted = copying.only(wanted, {file.path for item in wanted for file in item.files} - rule.unapproved)
    return copy_steps.not_yet_copied(folder, wanted, where.archive if where else None)


def _terms(folder: AgentFolder, selection: Selection) -> Terms:
    cutoff_options = (selection.older_than, selection.before, selection.max_size)
    if sum(value is not None for value in cutoff_options) > 1:
        raise UsageError("Give only one of --older-than, --before and --max-size.")
    now = units.now()
    window = before = None
    if selection.older_than is not None:
        window = units.parse_age(selection.older_than)
    elif selection.before is not None:
        before = units.parse_when(selection.before)
    elif selection.max_size:
        before = now  # the budget moves this cutoff back, once the sizes are known
    chosen = terms.resolve(folder.policy, now, window, before)
    if selection.as_of:
        as_of = terms.resolve(folder.policy, now, before=units.parse_when(selection.as_of)).cutoff
        chosen = replace(chosen, as_of=as_of)
    return replace(
        chosen,
        projects=selection.projects,
        keep_last=chosen.keep_last if selection.keep_last is None else selection.keep_last,
        bound=chosen.bound and not selection.own_windows,
    )


def _proposal(
    folder: AgentFolder,
    found: FolderContents,
    holds: ReasonsToStay,
    decisions: list[Decision],
    where: Destination | None,
    plan: Plan,
    work: Work,
) -> Proposal:
    ratio = space.stored_ratio(folder.tree, [*work.moves, *work.copies]) if where and where.compress else 1.0
    copied = sum(item.new_bytes for item in work.copies)
    warnings, size, shortage = [], None, None
    if where:
        destination.check_apart(where, found)
        size = RunSize(ratio, room.block_size(where.archive.root))
        # Copies that do not fit must not stop the move, which may be what makes room.
        if work.moves:
            shortage = space.shortage_for(work.moves, size, folder, found, where)
        moved = sum(session.size for session in work.moves)
        left = where.volume.free - moved * ratio + (moved if where.same_volume else 0)
        if copied and not shortage and copied * ratio > left:
            warnings.append(f"The archive has {units.size(where.volume.free)} free, so some copies may not fit.")
    window_days = (holds.now - plan.terms.cutoff).total_seconds() / units.DAY
    # What is copied ahead of the client's sweep is not lost to it.
    uncopied = [] if plan.copy_recent else decisions
    warnings += [
        *folder_warnings.about_folder(folder, found, holds),
        *folder_warnings.about_moves(decisions),
        *(space.caveats(folder.tree.projects) if work.moves else []),
        *folder_warnings.about_sweep(folder, folder.sweep(found), uncopied, 0 if plan.copy_recent else window_days),
    ]
    freed = space.freed_by(folder.root, work.moves, copied, where, ratio)
    return Proposal(folder, found, decisions, where, plan, work, freed, size, shortage, warnings)


# Keeping an old session in place while a fork of it still needs its tool results.


def keep_for_forks(
    tree: Tree, decisions: list[Decision], cutoff: datetime, cache: PlanCache | None = None
) -> list[Decision]:
    """The decisions, with each session kept back whose files a session in use names.

    Transcripts are read only if a session with such files would move.
    """
    agent = tree.agent
    to_move = (file for session in moving(decisions) for file in session.files)
    at_stake = {file.session for file in to_move if file.session and agent.is_named_by_forks(file.path)}
    if not at_stake:
        return decisions

    def read(file: Byproduct) -> set[str]:
        return agent.sessions_named_in(tree.at(file.path))

    in_use = (decision.session for decision in decisions if _is_in_use(decision, cutoff))
    to_read = (file for session in in_use for file in session.files if file.role in (TRANSCRIPT, LOG))
    needed: set[str] = set()
    for file in to_read:
        with suppress(OSError):  # the survey has reported one that cannot be read
            needed |= at_stake & (cache.sessions_named(file, read) if cache else read(file))
    return [
        decision._replace(reason=Reason.REFERENCED) if decision.session.id in needed else decision
        for decision in decisions
    ]


def _is_in_use(decision: Decision, cutoff: datetime) -> bool:
    if decision.reason is Reason.MOVE:
        return False
    return decision.reason in _IN_USE or decision.session.last_active >= cutoff


# Plans in files.


def load_saved(path: Path) -> Plan:
    advice = "Nothing was moved. Make a new plan with `retain plan --out FILE`."
    plan = formats.read_json(path, Plan, advice)
    if plan.digest != plan.sealed().digest:
        raise RetainError(f"{path} was edited or damaged: its digest does not match. {advice}")
    # Any program can compute a digest, so a plan passes the checks that its options did.
    if "\0" in "".join([plan.archive or "", plan.policy or "", *plan.terms.projects]):
        raise RetainError(f"{path} is damaged: a name in it is not a valid path. {advice}")
    for moment in filter(None, (plan.terms.cutoff, plan.terms.as_of)):
        if moment.year == MINYEAR or moment > units.now():
            raise RetainError(f"{path} has a cutoff that is in the future or out of range. {advice}")
    return plan


def save_plan(proposal: Proposal, path: Path) -> None:
    target = fs.real(path)
    if proposal.survey.covers(target):
        raise RetainError(f"{path} is inside the agent's folder or a store. Save the plan elsewhere.")
    if target.exists():
        formats.read_json(target, Plan, "Only an earlier plan is replaced. Choose another name.")
    formats.write_json(target, proposal.plan)
