"""Reading from the transcripts of a folder which sessions rest on which."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from retain.agents.protocol import Activity, TranscriptFile
from retain.sessions.scan import LINK, Scan
from retain.sessions.session import Session
from retain.sessions.tree import Tree
from retain.sessions.verdicts import USER_COPIES


def added_to(sessions: list[Session], tree: Tree, scan: Scan, activities: dict[str, Activity]) -> list[Session]:
    lineages = {path: activity.lineage for path, activity in activities.items() if activity.lineage}
    by_alias = {lineages[file.path].alias: file.session for file in scan.byproducts if file.path in lineages}

    def as_sessions(ids: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(by_alias.get(id) or id for id in ids))

    of_strays = set(as_sessions(_bases_of_strays(tree, scan)))

    def one(session: Session) -> Session:
        own = [lineages[file.path] for file in session.files if file.path in lineages]
        if not own and session.id not in of_strays:
            return session
        bases = as_sessions(base for lineage in own for base in lineage.bases)
        return session._replace(
            bases=tuple(base for base in bases if base != session.id),
            parent=next((lineage.spawned_by for lineage in own if lineage.spawned_by), None),
            is_base_of_a_stray=session.id in of_strays,
        )

    return list(map(one, sessions))


def _bases_of_strays(tree: Tree, scan: Scan) -> Iterator[str]:
    for path in _strays(tree, scan):
        with suppress(OSError):
            stray = TranscriptFile(os.path.realpath(path), None, True, ())
            activity = tree.agent.last_activity(stray)
            yield from activity.lineage.bases if activity and activity.lineage else ()


def _strays(tree: Tree, scan: Scan) -> Iterator[str]:
    """The transcripts that are no byproducts: a rule keeps one, its name is new to us, or it lies behind a link."""
    for file in scan.others:
        path = tree.at(file.path)
        if file.rule == LINK and tree.agent.is_among_sessions(f"{file.path}/") and os.path.isdir(path):
            found = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
            yield from (each for each in found if tree.agent.session_of_transcript(os.path.basename(each)))
        elif file.rule != USER_COPIES and tree.agent.is_among_sessions(file.path):
            yield path
