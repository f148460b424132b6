"""What the user should know of a folder, beside what moves."""

from datetime import timedelta

from retain import config
from retain.agents.claude.settings import Sweep
from retain.classify.sessions import BY_MTIME
from retain.classify.survey import Survey
from retain.retention import projects, sweep_risk
from retain.retention.decisions import Decision, Holds, Reason
from retain.system import fs, units
from retain.workflows.steps.agent_folder import AgentFolder

HUGE = 500 * fs.MIB


def about_folder(folder: AgentFolder, found: Survey, holds: Holds) -> list[str]:
    lines = [*found.problems, *holds.liveness.problems]
    files = [file for session in found.sessions for file in session.files]
    if huge := [f"{file.path} ({units.size(file.size)})" for file in files if file.size >= HUGE]:
        lines.append(f"Very large: {units.some(huge, 3)}.")
    if copies := [file.path for file in found.unknown if file.rule == "user-copies" and ".jsonl" in file.path]:
        lines.append(f"Copies of transcripts stay, since one may be the only whole one: {units.some(copies, 3)}.")
    places = {place for session in found.sessions for place in session.places} if folder.config.projects else set()
    for name in folder.config.projects:
        if not projects.includes((name,), list(places)):
            lines.append(f"No session belongs to `projects.{name}` of {config.path()}. Check its spelling.")
    return lines


def about_moves(decisions: list[Decision]) -> list[str]:
    moving = [decision.session for decision in decisions if decision.reason is Reason.MOVE]
    lines = []
    if undated := [s.files[-1].path for s in moving if s.dated_by == BY_MTIME and s.has_transcript]:
        lines.append(f"Dated by mtime, since no whole message was found: {units.some(undated, 3)}.")
    if desktop := sum(session.from_desktop for session in moving):
        lines.append(
            f"{units.count(desktop, 'session')} began in the desktop app, which may drop a sidebar entry for good once "
            f"its file is missing. To keep them, set `keep_desktop_sessions = true` in {config.path()}."
        )
    return lines


def sweep_setting(client: Sweep) -> str:
    source = f"cleanupPeriodDays in {client.source}" if client.source else "the default of cleanupPeriodDays"
    return f"The client deletes transcripts for good {client.days:g} days after their mtime ({source})"


def about_sweep(client: Sweep, decisions: list[Decision], window_days: float) -> list[str]:
    staying = [decision for decision in decisions if decision.reason is Reason.RECENT]
    # With some slack: equal windows are a race.
    risks = sweep_risk.at_risk(staying, client.days, units.now(), timedelta(hours=1)) if client.days else []
    if client.days is None or not (risks or client.days <= window_days):
        return client.problems
    first = f", from {units.day(max(risks[0].swept_at, units.now()))}" if risks else ""
    how = "there" if client.by_project else "with `retain init --client-days N`"
    what = units.count(len(risks), "session") if risks else "sessions"
    return [
        *client.problems,
        f"{sweep_setting(client)}. It would take {what} before the cutoff does{first}. "
        f"Use a shorter window, or raise that setting {how}.",
    ]
