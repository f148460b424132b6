"""Archived sessions and their files, under the names that their projects have now."""

from msgspec.structs import replace

from retain.archive.manifest import SessionRecord
from retain.archive.run_or_copy import ArchivedFile, RunOrCopy
from retain.base import units
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.relocation import Relocations
from retain.sessions.session import Place
from retain.sessions.tree import Tree


class Relocator:
    def __init__(self, folder: AgentFolder) -> None:
        self._tree, self._recorded = folder.tree, folder.relocations()
        self._by_origin: dict[str, Relocations] = {}
        self._sessions: dict[RunOrCopy, dict[str, SessionRecord]] = {}

    def record(self, holder: RunOrCopy, record: SessionRecord) -> SessionRecord:
        place = self._of(holder).place(Place(record.project or "", record.cwd), record.last_active)
        return replace(record, project=place.folder or None, cwd=place.cwd)

    def file(self, stored: ArchivedFile) -> ArchivedFile:
        """With the path to which it is restored."""
        entry = stored.entry
        name = self._tree.project_of(entry.path)
        if not name:
            return stored
        new_name, cwd = self.place_of(stored, name)
        if cwd:
            new_name = self._tree.agent.folder_for_return(self._tree.root, new_name, cwd)
        return in_project(self._tree, stored, new_name)

    def place_of(self, stored: ArchivedFile, name: str) -> Place:
        """Where the project is now whose folder had this name."""
        holder, entry = stored.holder, stored.entry
        if holder not in self._sessions:
            self._sessions[holder] = {record.id: record for record in holder.sessions}
        record = self._sessions[holder].get(entry.key)
        cwd = record.cwd if record and record.project == name else None
        last_active = record.last_active if record else units.instant(entry.mtime_ns / 1e9)
        return self._of(holder).place(Place(name, cwd), last_active)

    def _of(self, holder: RunOrCopy) -> Relocations:
        if holder.claude_dir not in self._by_origin:
            is_this_agents = holder.policy.projects_folder + "/" == self._tree.prefix
            found = self._recorded.from_folder(holder.claude_dir)
            self._by_origin[holder.claude_dir] = found if is_this_agents else found._replace(moves=[])
        return self._by_origin[holder.claude_dir]


def in_project(tree: Tree, stored: ArchivedFile, new_name: str | None) -> ArchivedFile:
    """With its path in the project folder of this name. A file that lies in none keeps its own."""
    entry, name = stored.entry, tree.project_of(stored.entry.path)
    if not name or new_name in (None, name):
        return stored
    return stored._replace(entry=replace(entry, path=entry.path.replace(f"/{name}/", f"/{new_name}/", 1)))
