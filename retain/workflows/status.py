"""`retain status`: what is in the folder, and what each window would free."""

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from retain.agents.claude import paths
from retain.classify.policy import VERDICTS
from retain.classify.survey import Survey
from retain.errors import RetainError
from retain.memory.check.run import Report
from retain.retention import terms
from retain.retention.decisions import COPIED, Reason, decide
from retain.workflows.memory.check import ONLY_URGENT, check_store
from retain.workflows.memory.stores import open_stores
from retain.workflows.plan import not_yet_copied
from retain.workflows.schedule.status import Health, schedule_health
from retain.workflows.steps import client_sweep, destination, folder_warnings, space
from retain.workflows.steps.agent_folder import AgentFolder
from retain.workflows.steps.destination import Choice, Destination

WINDOWS = (7, 14, 30)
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
    sweep: client_sweep.Forecast | None
    stores: list[Report]
    warnings: list[str]


def overview(folder: AgentFolder) -> Overview:
    found, holds = folder.survey(), folder.holds()
    warnings = folder_warnings.about_folder(folder, found, holds)
    try:
        where = destination.choose(folder, Choice(), ["init"])
    except RetainError as error:
        where = None
        warnings.append(str(error).replace(" Nothing was changed.", ""))
    by_age = dict.fromkeys(_AGES, 0)
    for session in found.sessions:
        days = (holds.now - session.last_active) / timedelta(days=1)
        by_age[list(_AGES)[bisect(list(_AGES.values()), days)]] += session.size
    ratio = space.stored_ratio(folder.tree, found.sessions) if where and where.compress else 1.0
    windows = []
    for days in WINDOWS:
        chosen = terms.resolve(folder.policy, holds.now, timedelta(days=days))
        moves = [d.session for d in decide(found.sessions, folder.policy, chosen, holds) if d.reason is Reason.MOVE]
        size, freed = sum(session.size for session in moves), space.freed_by(moves, 0, where, ratio)
        windows.append(Window(days, sum(session.has_transcript for session in moves), size, freed))
    decisions = decide(found.sessions, folder.policy, terms.resolve(folder.policy, holds.now), holds)
    warnings += folder.sweep(found).problems
    health = schedule_health()
    covered = health.schedule and health.schedule.approval.scope.claude_dir == str(folder.root)
    if health.schedule and not covered:
        warnings.append(f"The schedule is for {health.schedule.approval.scope.claude_dir}, not for this folder.")
    period = health.schedule.job.period if health.schedule and covered and not health.needs_user else None
    kept = [decision.session for decision in decisions if decision.reason in COPIED]
    uncopied = {session.key for session in (not_yet_copied(kept, where.archive) if where and kept else kept)}
    exposed = [decision for decision in decisions if decision.reason not in COPIED or decision.session.key in uncopied]
    forecast = client_sweep.forecast(folder, found, exposed, period)
    return Overview(folder, *_by_project(found), by_age, windows, where, health, forecast, _stores(folder), warnings)


def _stores(folder: AgentFolder) -> list[Report]:
    """Those with notes or findings, the gravest and fullest first."""
    home = open_stores(folder.root)
    listed = home.every_store() if folder.is_claude_code else []
    reports = (check_store(home, path, ONLY_URGENT) for path in listed)
    shown = [report for report in reports if report.listing.store.files or report.findings]
    return sorted(shown, key=lambda report: (report.fails(strict=False), report.gauge.share), reverse=True)


def _by_project(found: Survey) -> tuple[dict[str | None, ProjectUsage], ProjectUsage]:
    projects: dict[str | None, ProjectUsage] = defaultdict(ProjectUsage)
    total = ProjectUsage()

    def add(name: str | None, verdict: str, files: int, size: int) -> None:
        for amount in (projects[name].amounts[verdict], total.amounts[verdict]):
            amount.files += files
            amount.bytes += size

    for session in found.sessions:
        add(session.places[0].folder if session.places else None, VERDICTS[0], len(session.files), session.size)
    for file in found.knowledge + found.unknown:
        add(found.tree.project_of(file.path), file.verdict, 1, file.size)
    for path in found.projects:
        if project := projects.get(paths.slug(path)):
            project.path = f"{project.path}, {path}" if project.path else path
    ranked = sorted(projects.items(), key=lambda item: -sum(amount.bytes for amount in item[1].amounts.values()))
    return dict(ranked), total
