"""All that is in an agent's folder: its sessions, its knowledge, and the rest."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from retain.base import fs
from retain.base.state import Remembered
from retain.sessions import kinship, project_folders
from retain.sessions import session as sessions
from retain.sessions.policy import KNOWLEDGE, UNKNOWN, Policy
from retain.sessions.relocation import Relocations
from retain.sessions.scan import Other, Scan
from retain.sessions.session import Session
from retain.sessions.tree import Tree
from retain.sessions.verdicts import Classifier


class Survey(NamedTuple):
    tree: Tree
    classifier: Classifier
    sessions: list[Session]
    knowledge: list[Other]
    unknown: list[Other]
    temporary: list[str]
    projects: list[str]  # real paths: from transcripts, and remembered
    stores: list[Path]  # those that settings name, now or earlier
    protected: list[Path]  # those, and the places that knowledge links to
    problems: list[str]
    unreadable: list[str]

    def covers(self, path: Path) -> bool:
        """Whether a real path is in the agent's folder, or in a protected place outside it."""
        return self.tree.relative(path) is not None or any(path.is_relative_to(fs.real(p)) for p in self.protected)


def survey(tree: Tree, policy: Policy, remembered: Remembered) -> Survey:
    scan = Scan(tree, policy)
    activities = sessions.read_activity(tree, scan, policy)
    cwds = {activity.cwd for activity in activities.values()}
    cwds.update(map(tree.recorded_project, filter(None, {tree.project_of(path) for path in activities})))
    projects = sorted({*remembered.projects, *filter(None, cwds)})
    named = tree.agent.stores_in_settings(tree.root, projects)
    stores = list(dict.fromkeys([*named, *map(Path, remembered.stores)]))
    protected = scan.protect(stores)
    others = sorted(scan.others)
    gathered = sessions.gather(tree, scan, activities, projects)
    gathered = _with_gone_projects(gathered, Relocations(remembered.moves or [], tree.agent))
    return Survey(
        tree,
        scan.classifier,
        kinship.added_to(gathered, tree, scan, activities) if tree.agent.has_lineage else gathered,
        [file for file in others if file.verdict == KNOWLEDGE],
        [file for file in others if file.verdict == UNKNOWN],
        scan.temporary,
        projects,
        stores,
        protected,
        sorted(scan.problems),
        scan.unreadable,
    )


def _with_gone_projects(found: list[Session], relocations: Relocations) -> list[Session]:
    is_gone = cache(project_folders.is_gone)

    def one(session: Session) -> Session:
        recorded = session.places[0].cwd if session.places else None
        if recorded and is_gone(recorded) and is_gone(relocations.path(recorded)):
            return session._replace(is_project_gone=True)
        return session

    return list(map(one, found))


def knowledge_now(tree: Tree, classifier: Classifier) -> list[Other]:
    files = []
    for path, status in tree.walk(lambda path, error: None):
        verdict, rule, _ = classifier.classify(path)
        if verdict == KNOWLEDGE:
            files.append(Other(path, status.st_size, status.st_mtime_ns, verdict, rule))
    return files


def fingerprint(knowledge: list[Other]) -> str:
    lines = (f"{file.path}\0{file.size}\0{file.mtime_ns}\n" for file in sorted(knowledge))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
