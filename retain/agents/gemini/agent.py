"""Gemini CLI as an `Agent`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from retain.agents import tail
from retain.agents.claude import agent as claude
from retain.agents.messages import Parser
from retain.agents.protocol import Activity, Beginning, Liveness, Sweep, SweepSetting, TranscriptFile

PROTECTED_FILES = {"gemini.md": "instructions", "oauth_creds.json": "credentials"}
# A chat's name ends in the first eight digits of its session's id: `session-2026-03-31T12-30-0a1b2c3d.jsonl`.
_CHAT_NAME = re.compile(r"session-.*-([0-9a-f]{8})\.jsonl?")


class GeminiCli:
    name = "gemini"
    protected_files: Mapping[str, str] = PROTECTED_FILES
    # It has `skills/`, `agents/`, `commands/` and `plans/` too. The floor promises the other names here as well.
    protected_folders: Mapping[str, str] = claude.PROTECTED_FOLDERS
    transient_links: frozenset[str] = frozenset()
    has_managed_stores = False

    def project_folder_of(self, below_projects: str) -> str | None:
        name, slash, _ = below_projects.partition("/")
        return name if slash else None

    def project_folder_for(self, project: str) -> str | None:
        """A chat does not record its project's path, so a project is known by its name: `my.app` is `my-app`."""
        return re.sub(r"[^A-Za-z0-9]", "-", project)

    def session_of_transcript(self, file_name: str) -> str | None:
        match = _CHAT_NAME.fullmatch(file_name)
        return match[1] if match else None

    def holds_transcript(self, project_folder: str, session: str) -> bool:
        chats = Path(project_folder, "chats").glob("session-*")
        return any(self.session_of_transcript(chat.name.lower()) == session for chat in chats)

    def is_named_by_forks(self, path: str) -> bool:
        return False

    def last_activity(self, file: TranscriptFile, *, need_origin: bool) -> Activity | None:
        last = tail.newest_record(file.path, file.message_types)
        return Activity(last.at) if last else None

    def beginning(self, path: str) -> Beginning | None:
        return None

    def parser(self, file: TranscriptFile, saved: bytes) -> Parser:
        from retain.agents.gemini.parser import GeminiParser  # late, since most commands read no message

        return GeminiParser(file)

    def is_spilled_output(self, path: str) -> bool:
        return "/tool-outputs/" in path and path.endswith(".txt")

    def sessions_named_in(self, path: str) -> set[str]:
        return set()

    def liveness(self, root: Path) -> Liveness:
        """It leaves no marker and takes no lock, so only its age keeps an open session."""
        return Liveness()

    def resume_command(self, root: Path, session: str) -> str | None:
        """It resumes by the whole id, of which a chat's name has only the start."""
        return None

    def sweep(self, root: Path, projects: Sequence[str]) -> Sweep | None:
        """Its sweep goes by the times inside a chat, which a forecast by mtime would get wrong."""
        return None

    def sweeps_too(self, path: str) -> bool:
        return False

    def sweep_setting(self, root: Path) -> SweepSetting | None:
        return None

    def stores_in_settings(self, root: Path, projects: Sequence[str]) -> list[Path]:
        """It has no such setting of its own. A store that Claude Code's setting names stays protected here too."""
        return claude.ClaudeCode().stores_in_settings(root, projects)
