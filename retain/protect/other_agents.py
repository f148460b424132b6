"""One line of the checklist for each further agent that is installed."""

import os
from contextlib import suppress
from typing import NamedTuple

from retain.agents import registry
from retain.archive import vanished
from retain.archive.vanished import Vanished
from retain.base import shell, units
from retain.base.errors import RetainError, cause
from retain.memory.stores import open_stores
from retain.protect import checklist, facts, memory_checks
from retain.protect.check import ARCHIVE, REPLICA, SECOND_DISK, Check
from retain.protect.facts import Facts
from retain.sessions import agent_folder, installed_agents, last_seen
from retain.sessions.agent_folder import AgentFolder

_SHARED = (ARCHIVE, SECOND_DISK, REPLICA)


class Summary(NamedTuple):
    folder: AgentFolder
    sessions: int
    byproduct_bytes: int
    database_bytes: int
    checks: list[Check]
    vanished: list[Vanished]

    @property
    def contents(self) -> str:
        said = f"{units.count(self.sessions, 'session')} ({units.size(self.byproduct_bytes)})"
        return (
            f"{said}, and {units.size(self.database_bytes)} in databases, which stay" if self.database_bytes else said
        )

    @property
    def line(self) -> Check:
        own = [check for check in self.checks if check.check not in _SHARED]
        failing = [check.check for check in own if check.ok is False]
        unknown = [check.check for check in own if check.ok is None]
        sentences = [f"{self.contents}." if os.path.isdir(self.folder.root) else f"{self.folder.root} has gone."]
        if failing:
            sentences.append(f"Not fine: {', '.join(failing)}.")
        if unknown:
            sentences.append(f"Unknown: {', '.join(unknown)}.")
        if self.vanished:
            sentences.append(vanished.summary(self.vanished))
        look = shell.command("retain", "status", *self.folder.flags) if len(sentences) > 1 else None
        ok = None if unknown and not failing else not failing
        return Check(self.folder.agent.name, ok, " ".join(sentences), look)


def of(seen: Facts, checks: list[Check], gone: list[Vanished]) -> Summary:
    sessions = seen.found.sessions
    with_transcript, size = sum(each.has_transcript for each in sessions), sum(each.size for each in sessions)
    return Summary(seen.folder, with_transcript, size, _database_bytes(seen.folder), checks, gone)


def beside(first: Facts) -> list[Summary]:
    found = []
    for folder in installed_agents.others(first.folder):
        try:
            seen = facts.gather(folder, first.health)
            found.append(of(seen, checklist.judge(seen), vanished.look(folder, seen.found)))
        except (RetainError, OSError) as error:
            found.append(Summary(folder, 0, 0, 0, [Check("its folder", False, cause(error))], []))
    # Of an agent that is gone, only what was lost with it is worth a line.
    for folder in vanished_agents(first.folder):
        seen = facts.gather(folder, first.health)
        lost = of(seen, [memory_checks.judge(seen)], vanished.look(folder, seen.found))
        if lost.vanished or not lost.checks[0].ok:
            found.append(lost)
    return found


def _database_bytes(folder: AgentFolder) -> int:
    size = 0
    for path in folder.agent.databases(folder.root):
        with suppress(OSError):
            size += os.stat(path).st_size
    return size


def vanished_agents(folder: AgentFolder) -> list[AgentFolder]:
    """The other agents whose folder has been deleted or emptied since retain saw sessions or knowledge in it."""
    if folder.is_alone:
        return []
    installed = [folder.agent, *agent_folder.other_agents(folder)]
    found = []
    for agent in registry.AGENTS.values():
        root = agent.usual_folder()
        if agent in installed or root == folder.root or folder.config.of_agent(agent.name).ignore:
            continue
        if last_seen.exists(root) or open_stores(root, agent.name).newest_records():
            found.append(installed_agents.usual_folder(agent))
    return found
