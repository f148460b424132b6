"""`retain explain`: one path's verdict, and why it would or would not move today."""

import os
from pathlib import Path
from typing import NamedTuple

from retain.base import fs, units
from retain.base.errors import RetainError
from retain.housekeeping import plan
from retain.sessions import floor, installed_agents
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.policy import BYPRODUCT, KNOWLEDGE, UNKNOWN
from retain.sessions.retention import terms
from retain.sessions.retention.decisions import WHY, Decision, Reason, ReasonsToStay, decide
from retain.sessions.scan import NO_RULE
from retain.sessions.session import BY_MESSAGE


class Explanation(NamedTuple):
    path: str
    verdict: str
    rule: str
    why: str
    decision: Decision | None = None


def explain(folder: AgentFolder, given: Path) -> Explanation:
    found, holds = folder.survey(), folder.holds()
    path = _relative(folder, found, given)
    if path is None:
        return Explanation(str(fs.absolute(given)), KNOWLEDGE, floor.MEMORY, "It is in a store, and never moves.")
    today = terms.resolve(folder.policy, holds.now)
    decisions = decide(found.sessions, folder.policy, today, holds)
    for decision in plan.keep_for_forks(folder.tree, decisions, today.cutoff):
        for file in decision.session.files:
            if file.path == path:
                return Explanation(path, BYPRODUCT, file.rule, _why(decision, folder, holds), decision)
    listed = next((file for file in found.knowledge + found.unknown if file.path == path), None)
    judged = listed or found.classifier.classify(path)
    verdict, rule = judged.verdict, judged.rule
    if rule == floor.DATABASE:
        why = "retain never writes or moves the client's databases. No policy can change that."
    elif verdict == KNOWLEDGE:
        why = "Knowledge is never selected by age."
        if rule.startswith(floor.PREFIX):
            why += " No policy can change that."
    elif not listed and os.path.isdir(folder.tree.at(path)):
        verdict, rule, why = UNKNOWN, "folder", "Files move, and folders do not. Ask about a file in it."
    elif verdict == BYPRODUCT:
        why = "There is no such file here now. It would be judged by its session's age."
    else:
        why = "No byproduct rule names it, so it stays." if rule == NO_RULE else "Only byproducts move, so it stays."
    return Explanation(path, verdict, rule, why)


def _relative(folder: AgentFolder, found: FolderContents, given: Path) -> str | None:
    """None for a path in a store outside the folder. A relative path may start from here or from the folder."""
    here = fs.absolute(given)
    for path in (here, fs.real(here.parent) / here.name):
        if (relative := folder.tree.relative(path)) is not None:
            return relative
    if any(fs.real(here).is_relative_to(fs.real(place)) for place in found.protected):
        return None
    inside = folder.tree.relative(fs.absolute(folder.root / given))
    if inside is None or (os.path.lexists(here) and not os.path.lexists(folder.tree.at(inside))):
        for other in installed_agents.others(folder):
            if other.tree.relative(fs.real(here.parent) / here.name) is not None:
                raise RetainError(f"{here} is in the folder of {other.agent.title}. Add --agent {other.agent.name}.")
        raise RetainError(f"{here} is outside {folder.root}, so retain never moves it. Give a path in that folder.")
    return inside


def _why(decision: Decision, folder: AgentFolder, holds: ReasonsToStay) -> str:
    session = decision.session
    what = "Its session's last message is from" if session.dated_by == BY_MESSAGE else "It was last written at"
    facts = f"{what} {units.iso(session.last_active)}"
    facts += f", and the cutoff is {units.iso(decision.cutoff)}." if decision.cutoff else "."
    if decision.reason is Reason.MOVE:
        return f"It would move today. {facts}"
    later = f" It becomes eligible on {units.when(decision.eligible_at)}." if decision.eligible_at else ""
    where = f" in {folder.agent.title}" if decision.reason is Reason.PINNED and session.id not in holds.pins else ""
    return f"It stays today: {WHY[decision.reason]}{where}. {facts}{later}"
