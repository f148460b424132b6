"""What the user should know of a folder, beside what moves."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from retain.agents.protocol import Sweep
from retain.base import config, fs, shell, units
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.retention import projects, sweep_risk
from retain.sessions.retention.decisions import Decision, Reason, ReasonsToStay, moving
from retain.sessions.scan import NO_RULE, USER_COPIES
from retain.sessions.session import BY_MTIME

_LEFT_BY_FILE_MANAGERS = (".ds_store", "desktop.ini", "thumbs.db")
HUGE = 500 * fs.MIB  # a file of this size is worth a warning
_RACE = timedelta(hours=1)  # a sweep that comes this soon after the cutoff may still be first


def about_folder(folder: AgentFolder, found: FolderContents, holds: ReasonsToStay) -> list[str]:
    lines = [*found.problems, *holds.liveness.problems, *_about_the_unknown(found), *_about_broken_forks(folder, found)]
    files = [file for session in found.sessions for file in session.files]
    huge = [f"{file.path} ({units.size(file.size)})" for file in files if file.size >= HUGE]
    if huge:
        lines.append(f"Very large: {units.some(huge, 3)}.")
    copies = [file.path for file in found.unknown if file.rule == USER_COPIES and ".jsonl" in file.path]
    if copies:
        lines.append(f"Copies of transcripts never move, since one may be the only whole one: {units.some(copies, 3)}.")
    swept = [file.path for file in found.unknown if folder.agent.sweeps_too(file.path)]
    if swept and not folder.config.copy_recent:
        lines.append(f"The client's own sweep deletes {units.some(swept, 3)} in time. --copy-recent keeps a copy.")
    latest = units.latest_possible()
    ahead = [session.lead.path for session in found.sessions if session.last_active > latest]
    if ahead:
        lines.append(f"Dated in the future, so a clock is or was wrong. They count as recent: {units.some(ahead, 3)}.")
    return lines + _about_unmatched_projects(folder, found)


def _about_unmatched_projects(folder: AgentFolder, found: FolderContents) -> list[str]:
    keys = {
        name: f"agents.{folder.agent.name}.projects.{name}"
        for name in folder.config.of_agent(folder.agent.name).projects
    }
    if not folder.chosen_agent or not folder.chosen_policy:  # most projects have sessions of only one agent
        keys |= {name: f"projects.{name}" for name in folder.config.projects}
    unmatched = [key for name, key in keys.items() if not has_project(found, name)]
    return [f"No session belongs to `{key}` of {config.path()}. Check its spelling." for key in unmatched]


def _about_the_unknown(found: FolderContents) -> Iterator[str]:
    agent = found.tree.agent
    unnamed = (file.path for file in found.unknown if file.rule == NO_RULE and agent.is_among_sessions(file.path))
    paths = [path for path in unnamed if path.rpartition("/")[2].lower() not in _LEFT_BY_FILE_MANAGERS]
    paths += [session.lead.path for session in found.sessions if not session.is_understood]
    if paths:
        yield (
            f"{units.count(len(paths), 'file')} among the sessions {'has' if len(paths) == 1 else 'have'} an unknown "
            f"layout, and will not move: {units.some(paths, 2)}. If {agent.title} is newer than retain, upgrade retain."
        )


def _about_broken_forks(folder: AgentFolder, found: FolderContents) -> Iterator[str]:
    forks = [session for session in found.sessions if session.bases and session.is_understood]
    if not forks:
        return
    present = {session.id for session in found.sessions}
    names = (file.path.rpartition("/")[2].lower() for file in found.knowledge + found.unknown)
    present.update(map(folder.agent.session_of_transcript, names))
    if broken := [session.key for session in forks if not present.issuperset(session.bases)]:
        bases_of_first = (base for session in forks if session.key == broken[0] for base in session.bases)
        missing = [base for base in bases_of_first if base not in present]
        restore = shell.command("retain", "archive", "restore", missing[0], *folder.flags)
        yield (
            f"The fork {units.some(broken, 2)} cannot be resumed, since the session that it came from is not in place. "
            f"If the archive has that:\n  {restore}"
        )


def has_project(found: FolderContents, name: str) -> bool:
    return any(projects.includes((name,), session.places, found.tree.agent) for session in found.sessions)


def about_moves(decisions: list[Decision]) -> list[str]:
    sessions = moving(decisions)
    lines = []
    undated = [session.lead.path for session in sessions if session.has_transcript and session.dated_by == BY_MTIME]
    if undated:
        lines.append(f"Dated by the file's time, since no whole message was found: {units.some(undated, 3)}.")
    from_desktop = sum(session.from_desktop for session in sessions)
    if from_desktop:
        lines.append(
            f"{units.count(from_desktop, 'session')} began in the desktop app, which may drop a sidebar entry for good "
            "once its file is missing. `keep_desktop_sessions = false` lets them move."
        )
    return lines


def describe_sweep(sweep: Sweep) -> str:
    source = f"{sweep.setting} in {sweep.source}" if sweep.source else f"the default of {sweep.setting}"
    since = "their last use" if sweep.by_records else "they were last written"
    limits = []
    if sweep.days != math.inf:
        limits.append(f"{sweep.days:g} days after {since} ({source})")
    if sweep.has_a_count:
        limits.append("when a project has more than its maxCount")
    return f"The client deletes transcripts for good {', and '.join(limits)}"


def about_sweep(folder: AgentFolder, sweep: Sweep | None, decisions: list[Decision], window_days: float) -> list[str]:
    if not sweep:
        return []
    if sweep.days is None:
        return sweep.problems
    now = units.now()
    staying = [decision for decision in decisions if decision.reason is Reason.RECENT]
    swept = sweep_risk.moments([decision.session for decision in decisions], sweep, now)
    risks = sweep_risk.at_risk(staying, swept, now, _RACE)
    if not risks and sweep.days > window_days:
        return sweep.problems
    first = f", from {units.day(max(risks[0].swept_at, now))}" if risks else ""
    what = units.count(len(risks), "session") if risks else "sessions"
    return [
        *sweep.problems,
        f"{describe_sweep(sweep)}. It would take {what} before the cutoff does{first}. "
        f"Use a shorter window, or {_other_way_out(folder, sweep)}.",
    ]


def _other_way_out(folder: AgentFolder, sweep: Sweep) -> str:
    init = shell.command("retain", "init", *folder.flags)
    if sweep.has_a_count:
        return f"keep copies with `{init} --copy-recent`"
    if sweep.managed:
        return f"keep copies with `{init} --copy-recent`. Only an administrator can raise that setting"
    if sweep.by_project:
        return "raise that setting there"
    return f"raise that setting with `{init} --client-days N`"


def shared_stores(folder: AgentFolder, found: FolderContents) -> list[str]:
    """The client's name for a project folder keeps only ASCII letters and digits, so two paths can get one."""
    if not folder.agent.has_managed_stores:
        return []
    paths: dict[str, set[str]] = defaultdict(set)
    relocations = folder.relocations()
    for session in found.sessions:
        for name, cwd in (relocations.place(place, session.last_active) for place in session.places):
            if cwd and folder.agent.project_folder_for(cwd) == name:
                paths[name].add(cwd)
    return [
        f"The projects {units.some(sorted(sharing))} share one memory store, since the client gives them one folder. "
        "To part them, give one a name with other ASCII letters, and run `retain move OLD NEW`."
        for sharing in paths.values()
        if len({path.casefold() for path in sharing}) > 1
    ]
