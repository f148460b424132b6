"""Claude Code as an `Agent`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from retain.agents.claude import hook_call, jobs, live, paths, settings, sweep, tool_results, transcript
from retain.agents.folders import ClientCommand, Home
from retain.agents.messages import Parser
from retain.agents.protocol import Activity, Agent, Beginning, Liveness, Resumable, Sweep, SweepSetting, TranscriptFile

_HOME = Home("~/.claude", hook_call.FOLDER_VARIABLE)
PROTECTED_FILES = {
    "claude.md": "instructions",
    "claude.local.md": "instructions",
    "settings.local.json": "settings",
    ".claude.json": "settings",
    ".mcp.json": "settings",
    ".credentials.json": "credentials",
}
PROTECTED_FOLDERS = {
    "agent-memory": "agent-memory",
    "agent-memory-local": "agent-memory",
    "rules": "rules",
    "skills": "skills",
    "agents": "agents",
    "commands": "commands",
    "plans": "plans",
    "sessions": "sessions",  # the markers of open sessions
    "backups": "backups",
}
# "plans/a.md", "uploads/S/a.pdf", "projects/P/S.orphaned-1.jsonl" or "projects/P/S.jsonl.superseded-1".
_ALSO_SWEPT = re.compile(r"(?:plans|uploads)/.+|projects/[^/]+/[^/]+\.jsonl(?:\.superseded-[^/]*)?", re.DOTALL)


class ClaudeCode(Agent):
    name = "claude"
    title = "Claude Code"
    policy_name = "claude-code"
    protected_files: Mapping[str, str] = PROTECTED_FILES
    protected_folders: Mapping[str, str] = PROTECTED_FOLDERS
    transient_links = frozenset({"debug/latest"})  # it leads to the newest log, which may be gone
    has_managed_stores = True

    def usual_folder(self) -> Path:
        return _HOME.folder()

    def project_folder_for(self, project: str) -> str | None:
        return paths.slug(project)

    def session_of_transcript(self, file_name: str) -> str | None:
        return file_name.removesuffix(".jsonl") if file_name.endswith(".jsonl") else None

    def holds_transcript(self, project_folder: str, session: str) -> bool:
        return os.path.exists(os.path.join(project_folder, f"{session}.jsonl"))

    def is_named_by_forks(self, path: str) -> bool:
        return tool_results.is_one(path)

    def last_activity(self, file: TranscriptFile) -> Activity | None:
        return transcript.last_activity(file)

    def beginning(self, path: str) -> Beginning | None:
        return transcript.beginning(path)

    def parser(self, file: TranscriptFile, saved: bytes) -> Parser:
        from retain.agents.claude.parser import ClaudeParser  # late, since most commands read no message

        return ClaudeParser(file, saved)

    def is_spilled_output(self, path: str) -> bool:
        return tool_results.is_text(path)

    def sessions_named_in(self, path: str) -> set[str]:
        return tool_results.sessions_named_in(path)

    def liveness(self, root: Path) -> Liveness:
        running, listed = live.read(root), jobs.read(root)
        return running._replace(
            jobs=frozenset(listed.sessions),
            in_doubt=tuple(listed.in_doubt),
            problems=(*running.problems, *listed.problems),
        )

    def resume_commands(self, root: Path, resumable: Resumable) -> list[ClientCommand]:
        return [_HOME.command_in(root, "claude", "--resume", resumable.session)]

    def sweep(self, root: Path, projects: Sequence[str]) -> Sweep | None:
        return sweep.read(root, projects)

    def sweeps_too(self, path: str) -> bool:
        return _ALSO_SWEPT.fullmatch(path) is not None

    def sweep_setting(self, root: Path) -> SweepSetting | None:
        return sweep.user_setting(root)

    def stores_in_settings(self, root: Path, projects: Sequence[str]) -> list[Path]:
        checkouts = {str(paths.main_root(Path(project))) for project in projects if os.path.isdir(project)}
        return settings.memory_folders(settings.existing_files(root, [*projects, *checkouts]))
