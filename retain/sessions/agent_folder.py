"""The agent's folder that a command works on, with the configuration and the policy that go with it."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retain.agents import registry
from retain.agents.protocol import Agent, Sweep
from retain.base import config, denial, fs, purged_keys, shell, state, units
from retain.base.config import Config
from retain.base.errors import RetainError, UsageError
from retain.base.purged_keys import PurgedKey
from retain.base.state import Remembered
from retain.sessions import folder_contents, forgotten, last_seen, pins, withheld
from retain.sessions import policy as policies
from retain.sessions.folder_contents import FolderContents
from retain.sessions.plan_cache import PlanCache
from retain.sessions.policy import Policy
from retain.sessions.relocation import Relocations
from retain.sessions.retention import projects
from retain.sessions.retention.decisions import ReasonsToStay
from retain.sessions.tree import Tree


class AgentFolder(NamedTuple):
    config: Config
    policy: Policy
    tree: Tree
    chosen_dir: Path | None
    chosen_policy: str | None  # None stands for the configured one
    opened_at: datetime
    chosen_agent: str | None = None  # set where the policy follows from the agent
    is_alone: bool = False  # the user has named an agent or a policy, so the other agents are left out

    @property
    def root(self) -> Path:
        return self.tree.root

    @property
    def archive_root(self) -> Path | None:
        """That of the configured archive, with its links resolved."""
        return fs.real(self.config.archive) if self.config.archive else None

    @property
    def flags(self) -> list[str]:
        """What a suggested command needs, to work on the same folder."""
        flags = []
        if self.chosen_dir:
            flags += ["--claude-dir", str(self.root)]
        if self.chosen_agent:
            flags += ["--agent", self.chosen_agent]
        elif self.chosen_policy:
            flags += ["--policy", self.chosen_policy]
        return flags

    @property
    def agent(self) -> Agent:
        return self.tree.agent

    @property
    def has_a_history(self) -> bool:
        """Whether we know where this agent keeps its instructions and notes."""
        return self.agent.has_managed_stores or bool(self.agent.instruction_names)

    def remembered(self) -> Remembered:
        known = state.load()
        remembered = known.of(self.root)
        if self.config.archive:
            remembered.pins = sorted({*remembered.pins, *pins.lost_from(known, fs.absolute(self.config.archive))})
        return remembered

    def relocations(self) -> Relocations:
        """A damaged state must not stop a search or a restore."""
        with suppress(RetainError):
            return Relocations(self.remembered().moves or [], self.agent)
        return Relocations([], self.agent)

    def reopened(self) -> "AgentFolder":
        """The same folder, under the configuration as it is saved now."""
        again = open_folder(self.chosen_dir, self.chosen_policy)
        return again._replace(chosen_agent=self.chosen_agent, is_alone=self.is_alone)

    def survey(self, cache: PlanCache | None = None) -> FolderContents:
        return folder_contents.survey(self.tree, self.policy, self.remembered(), cache)

    def holds(self) -> ReasonsToStay:
        remembered = self.remembered()
        liveness = self.agent.liveness(self.root)
        forgotten_ones = self.forgotten()
        never_archived = forgotten_ones.union(withheld.byproducts(self.tree, self.purged_keys(), forgotten_ones))
        return ReasonsToStay(units.now(), liveness, frozenset(remembered.pins), remembered.holds, never_archived)

    def purged_keys(self) -> list[PurgedKey]:
        return purged_keys.known([fs.absolute(self.config.archive)] if self.config.archive else [])

    def forgotten(self) -> frozenset[str]:
        return frozenset(forgotten.sessions([fs.absolute(self.config.archive)] if self.config.archive else []))

    def sweep(self, found: FolderContents) -> Sweep | None:
        return self.agent.sweep(self.root, found.projects)


def open_claude_folder() -> AgentFolder:
    """For a hook of Claude Code. The configured policy may be for another client."""
    folder = open_folder(None, must_exist=False)
    return folder if folder.agent.has_managed_stores else open_folder(None, config.DEFAULT_POLICY, must_exist=False)


def open_folder(
    claude_dir: Path | None, policy: str | None = None, agent: str | None = None, *, must_exist: bool = True
) -> AgentFolder:
    """The arguments are the values of --claude-dir, --policy and --agent."""
    configured, is_alone = config.load(), bool(policy or agent)
    wanted = registry.chosen(agent) if agent else None
    by_agent = wanted.name if wanted and not policy else None
    if wanted and not policy:
        policy = policies.for_agent(configured, wanted)
    if policy and policy not in policies.built_in() and os.path.exists(fs.absolute(policy)):
        policy = str(fs.absolute(policy))  # so that a plan or a schedule finds the file from any folder
    rules = policies.load(configured, policy)
    if wanted and rules.client is not wanted:
        raise UsageError(f"The policy {rules.name} is not for {wanted.title}. Leave out --agent, or --policy.")
    tree = Tree(claude_dir or rules.default_folder(), rules)
    folder = AgentFolder(configured, rules, tree, claude_dir, policy, units.now(), by_agent, is_alone)
    if must_exist:
        require(folder)
    if rules.projects:
        return folder._replace(policy=projects.with_moved_windows(rules, folder.relocations()))
    return folder


def require(folder: AgentFolder) -> None:
    denial.require_access(folder.root)
    if os.path.isdir(folder.root):
        return
    variable = folder.policy.folder_variable.partition("/")[0]
    advice = f"Name the agent's folder with --claude-dir{f', or set {variable}' if variable else ''}."
    if folder.config.copy_recent and last_seen.exists(folder.root):
        restore = shell.command("retain", "archive", "restore", "--vanished", *folder.flags)
        advice += f" If it was deleted, `{restore}` brings back what has a copy."
    elif not folder.config.archive and not folder.chosen_dir:
        advice += " On a new machine, `retain recover --from ARCHIVE` brings your notes back."
    raise RetainError(" ".join([f"There is no folder {folder.root}. {advice}", *about_other_agents(folder)]))


def other_agents(folder: AgentFolder) -> list[Agent]:
    """Those that are installed besides this one, and that the configuration does not ignore."""
    if folder.is_alone:
        return []
    found = []
    for agent in registry.AGENTS.values():
        if agent is folder.agent or folder.config.of_agent(agent.name).ignore:
            continue
        root = agent.usual_folder()
        if root != folder.root and _may_have_files(root):
            found.append(agent)
    return found


def _may_have_files(root: Path) -> bool:
    """A folder to which access is denied counts, so that the denial is named and its agent is not passed over."""
    try:
        return bool(os.listdir(fs.extended(root)))
    except OSError as error:
        return denial.is_one(error)


def about_other_agents(folder: AgentFolder) -> list[str]:
    """One sentence, or none."""
    ways = [f"for {agent.title}, add --agent {agent.name}" for agent in other_agents(folder)]
    return [f"This is about {folder.agent.title} alone: {'; '.join(ways)}."] if ways else []


def note_sessions(folder: AgentFolder, found: FolderContents) -> None:
    """So that one which disappears is noticed."""
    with suppress(OSError, RetainError), last_seen.editing(folder.root) as known:
        known.take(last_seen.seen_in(found))
