"""The sessions that others rest on: a restore brings them along, and what takes them away names who needs them."""

import os

from retain.archive.holders import Holder, Stored
from retain.classify import lineage
from retain.classify.lineage import Kin
from retain.classify.survey import Survey
from retain.system import units
from retain.workflows.steps import contents, holdings, installed_agents, lookup
from retain.workflows.steps.agent_folder import AgentFolder


def needed_by(
    folder: AgentFolder, found: Survey, files: list[Stored], *, at_home: bool
) -> tuple[list[Stored], list[str]]:
    """The files of all that these sessions need, and that is not in place. Also returns what to say of it."""
    if not folder.agent.has_lineage:
        return [], []
    own = list(dict.fromkeys(file.holder for file in files))
    archives = {
        archive.root: archive for archive in [*lookup.reachable(folder), *(each.archive for each in own)] if archive
    }
    held = contents.of_archives(list(archives.values()), [])
    records: list[Kin] = [record for holder in [*own, *held.holders] for record in holder.sessions]
    wanted, in_place = {file.entry.key for file in files}, {session.key for session in found.sessions}
    everyone = [*records, *found.sessions]
    needed = lineage.reached(wanted, lineage.needs(everyone)) - wanted - (in_place if at_home else set())
    by_key = holdings.by_key_in(held, with_references=False)
    more = [
        file
        for key in sorted(needed & by_key.keys())
        for file in holdings.once_each(folder, holdings.latest(by_key[key])[1])
    ]
    said = []
    if more:
        brought = sorted(needed & by_key.keys())
        said.append(f"Also restored, as the earlier history, a parent or a subagent: {units.some(brought, 3)}.")
    bases = lineage.reached(wanted, {session.key: set(session.bases) for session in everyone if session.bases})
    if missing := sorted((bases & needed) - by_key.keys()):
        where = "only in the agent's folder" if in_place.issuperset(missing) else "in no archive within reach"
        said.append(f"A fork cannot be resumed without {units.some(missing, 3)}, which is {where}.")
    sizes = {session.lead.path: session.lead.size for session in found.sessions} if at_home else {}
    for base in sorted(bases & in_place & by_key.keys()):
        latest = holdings.latest(by_key[base])[0].lead
        if sizes.get(latest.path, latest.size) < latest.size:
            said.append(
                f"The archive has a longer {latest.path} than the one in place, and a fork may need its end. If the "
                "fork does not resume, move that file out of the folder, and restore again."
            )
    return more, said


def dependent_forks(folder: AgentFolder, taken: set[str], staying: list[Holder], *, even_in_place: bool) -> list[str]:
    """The forks, in place or in these holders, that need one of the `taken` sessions, which are leaving the archive."""
    records: list[Kin] = [record for holder in staying for record in holder.sessions]
    folders = [each for each in installed_agents.every(folder) if each.agent.has_lineage and os.path.isdir(each.root)]
    in_place = [session for each in folders for session in each.survey().sessions] if taken else []
    if not even_in_place:
        taken = taken - {session.key for session in [*records, *in_place]}
    return sorted(lineage.reached(taken, lineage.forks_by_base([*records, *in_place])) - taken)
