"""`retain status`: what is in the folder, and what each window would free."""

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from retain.agents.protocol import Sweep
from retain.classify.policy import BYPRODUCT, VERDICTS
from retain.classify.survey import Survey
from retain.errors import RetainError
from retain.memory.check.run import Report
from retain.retention import copying, terms
from retain.retention.decisions import COPIED, Decision, Holds, decide, kept_with_copy, moving
from retain.workflows.memory.check import ONLY_URGENT, check_stores
from retain.workflows.memory.cut_short import settle_changes
from retain.workflows.memory.stores import open_stores
from retain.workflows.schedule.status import Health, schedule_health
from retain.workflows.steps import client_sweep, destination, folder_warnings, space
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.copying import not_yet_copied
from retain.workflows.steps.destination import Choice, Destination

WINDOWS = (7, 14, 30)  # days
# Each band of ages, with the number of days at which it ends.
_AGES = {"under 1 day": 1, "1 to 7 days": 7, "7 to 14 days": 14, "14 to 30 days": 30, "over 30 days": float("inf")}


@dataclass
class Amount:
    files: int = 0
    bytes: int = 0


@dataclass
class ProjectUsage:
    path: str | None = None
    amounts: dict[str, Amount] = field(default_factory=lambda: {verdict: Amount() for verdict in VERDICTS})


class Window(NamedTuple):
    days: int
    sessions: int
    bytes: int
    freed_bytes: int


class Overview(NamedTuple):
    folder: AgentFolder
    projects: dict[str | None, ProjectUsage]  # by folder name, largest first
    total: ProjectUsage
    by_age: dict[str, int]
    windows: list[Window]
    destination: Destination | None
    schedule: Health
    sweep: Sweep | None
    forecast: client_sweep.Forecast | None
    stores: list[Report]
    warnings: list[str]


def overview(folder: AgentFolder) -> Overview:
    warnings = settle_changes()
    found, holds = folder.survey(), folder.holds()
    warnings += folder_warnings.about_folder(folder, found, holds)
    warnings += space.caveats(folder.tree.projects)
    try:
        where = destination.choose(folder, Choice(), ["init"])
    except RetainError as error:
        where = None
        warnings.append(str(error).replace(" Nothing was changed.", ""))
    sweep = folder.sweep(found)
    if sweep:
        warnings += sweep.problems
    health = schedule_health()
    period = None  # of the runs that can be counted on
    if health.schedule:
        scheduled_folder = health.schedule.approval.scope.claude_dir
        if scheduled_folder != str(folder.root):
            warnings.append(f"The schedule is for {scheduled_folder}, not for this folder.")
        elif not health.needs_user:
            period = health.schedule.job.period
    forecast = None
    if sweep:
        forecast = client_sweep.forecast(sweep, found, _without_copy(folder, found, holds, where), period)
    projects, total = _by_project(found)
    return Overview(
        folder=folder,
        projects=projects,
        total=total,
        by_age=_bytes_by_age(found, holds),
        windows=_windows(folder, found, holds, where),
        destination=where,
        schedule=health,
        sweep=sweep,
        forecast=forecast,
        stores=_stores(folder),
        warnings=warnings,
    )


def _bytes_by_age(found: Survey, holds: Holds) -> dict[str, int]:
    bands, ends = list(_AGES), list(_AGES.values())
    by_age = dict.fromkeys(bands, 0)
    for session in found.sessions:
        days = (holds.now - session.last_active) / timedelta(days=1)
        by_age[bands[bisect(ends, days)]] += session.size
    return by_age


def _windows(folder: AgentFolder, found: Survey, holds: Holds, where: Destination | None) -> list[Window]:
    ratio = space.stored_ratio(folder.tree, found.sessions) if where and where.compress else 1.0
    windows = []
    for days in WINDOWS:
        chosen = terms.resolve(folder.policy, holds.now, timedelta(days=days))
        moves = moving(decide(found.sessions, folder.policy, chosen, holds))
        windows.append(
            Window(
                days=days,
                sessions=sum(session.has_transcript for session in moves),
                bytes=sum(session.size for session in moves),
                freed_bytes=space.freed_by(moves, 0, where, ratio),
            )
        )
    return windows


def _without_copy(folder: AgentFolder, found: Survey, holds: Holds, where: Destination | None) -> list[Decision]:
    """Today's decisions, less those for kept sessions that are safe in the archive already."""
    decisions = decide(found.sessions, folder.policy, terms.resolve(folder.policy, holds.now), holds)
    uncopied = {
        session.key
        for session in not_yet_copied(
            folder, copying.of_sessions(kept_with_copy(decisions), kept=True), where.archive if where else None
        )
    }
    return [decision for decision in decisions if decision.reason not in COPIED or decision.session.key in uncopied]


def _stores(folder: AgentFolder) -> list[Report]:
    """Those with notes or findings, the gravest and fullest first."""
    if not folder.agent.has_managed_stores:
        return []
    stores = open_stores(folder.root)
    reports = check_stores(stores, stores.every_store(), ONLY_URGENT)
    shown = [report for report in reports if report.index.store.files or report.findings]
    return sorted(shown, key=lambda report: (report.fails(strict=False), report.gauge.share), reverse=True)


def _by_project(found: Survey) -> tuple[dict[str | None, ProjectUsage], ProjectUsage]:
    projects: dict[str | None, ProjectUsage] = defaultdict(ProjectUsage)
    total = ProjectUsage()

    def add(name: str | None, verdict: str, files: int, size: int) -> None:
        for amount in (projects[name].amounts[verdict], total.amounts[verdict]):
            amount.files += files
            amount.bytes += size

    for session in found.sessions:
        add(session.places[0].folder if session.places else None, BYPRODUCT, len(session.files), session.size)
    for file in found.knowledge + found.unknown:
        add(found.tree.project_of(file.path), file.verdict, 1, file.size)
    for path in found.projects:
        name = found.tree.agent.project_folder_for(path)
        if name and name in projects:
            project = projects[name]
            project.path = f"{project.path}, {path}" if project.path else path
    ranked = sorted(projects.items(), key=lambda item: -sum(amount.bytes for amount in item[1].amounts.values()))
    return dict(ranked), total
